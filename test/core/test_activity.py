import logging
import os
import shutil
from pathlib import Path

import pytest

from nopa_ros.core.activity import activity, current_activity


def test_the_innermost_activity_is_the_current_one_until_it_ends_or_fails():
    with activity("loading"):
        with pytest.raises(ValueError), activity("exporting"):
            assert current_activity() == "exporting"
            raise ValueError
        assert current_activity() == "loading"
    assert current_activity() == ""


@pytest.mark.parametrize(
    ("writable", "free_bytes", "once"), [(True, 1 << 40, True), (True, 1 << 20, False), (False, 1 << 40, False)]
)
def test_once_is_promised_only_where_the_result_can_be_kept(tmp_path, monkeypatch, caplog, writable, free_bytes, once):
    usage = shutil.disk_usage(tmp_path)._replace(free=free_bytes)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr(logging.getLogger("nopa"), "handlers", [caplog.handler])
    with (
        caplog.at_level(logging.INFO, "nopa"),
        activity("compiling", (tmp_path if writable else Path(os.devnull)) / "a"),
    ):
        assert ("happens once" in caplog.text, "every start" in caplog.text) == (once, not once)
