import pytest
from damage import DAMAGES

from nopa_ros.core.cache import cache_read, cache_write

CONTENT = bytes(range(256)) * 5000


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("damaged", ["thing", "thing.crc"])
def test_a_damaged_file_counts_as_missing_until_it_is_written_again(tmp_path, caplog, damage, damaged):
    path = tmp_path / "new" / "thing"
    assert cache_read(path) is None
    cache_write(path, CONTENT)
    assert cache_read(path) == CONTENT and not caplog.text
    damage(path.with_name(damaged))
    assert cache_read(path) is None and "is damaged" in caplog.text
    cache_write(path, CONTENT)
    assert cache_read(path) == CONTENT


def test_a_file_without_a_checksum_is_not_believed(tmp_path):
    (tmp_path / "thing").write_bytes(CONTENT)
    assert cache_read(tmp_path / "thing") is None


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    cache_write(tmp_path / "file" / "thing", CONTENT)
    assert cache_read(tmp_path / "file" / "thing") is None
