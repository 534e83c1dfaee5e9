"""The manual against the product."""

import ast
import re
import shlex

import pytest
from support import ROOT, fuse

import nopa_ros
from nopa_ros.cli.main import COMMANDS, build_parser
from nopa_ros.config import SETTINGS
from nopa_ros.perception.detectors.recorded import RecordedDetector

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INTERFACES = (ROOT / "docs/interfaces.md").read_text()


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def launch_arguments(path):
    tables = [node.value for node in ast.parse(path.read_text()).body if isinstance(node, ast.Assign)]
    return {key.value for table in tables for key in table.keys}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_what_exists(page):
    text = page.read_text()
    named = set(re.findall(r"(?<![\w/.])((?:camera|detector|floor|fusion|live|map)\.[a-z_]+)\b(?!\.)", text))
    assert {name for name in named if not name.endswith((".py", ".md", ".add", ".graph", ".nopa"))} <= SETTINGS.keys()
    assert set(re.findall(r"(?:^|`|/)nopa ([a-z]+)", text, re.MULTILINE)) <= set(COMMANDS)
    arguments = set().union(*map(launch_arguments, (ROOT / "launch").glob("*.py")))
    assert set(re.findall(r"[ `]([a-z_]+):=", text)) <= arguments | {"enable_sync"}  # the RealSense driver's
    for file, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text):
        target = page.parent / file
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for command in re.findall(r"(?:^|`)nopa (\w+ [^`\n]+)", text.replace("\\\n", ""), re.MULTILINE):
        if not command.startswith(("run --", "COMMAND")):  # an option by name; a placeholder
            build_parser().parse_args(shlex.split(command, comments=True))


def test_every_setting_without_a_dot_is_an_argument_of_the_launch():
    """It passes on any name with a dot, and `ros2 launch` silently ignores any other that is not declared."""
    assert {name for name in SETTINGS if "." not in name} <= launch_arguments(ROOT / "launch/nopa.launch.py")


def test_the_interfaces_are_all_listed():
    for path in (ROOT / "launch").glob("*.py"):
        assert all(f"`{name}`" in INTERFACES for name in {path.name, *launch_arguments(path)}), path
    assert all(
        f"(../{path.relative_to(ROOT)})" in INTERFACES
        for kind in ("action", "msg", "srv")
        for path in ROOT.glob(f"{kind}/*")
    )
    assert all(f"`nopa {name}" in INTERFACES for name in COMMANDS)
    assert all(re.search(rf"[`.]{name}`", INTERFACES) for name in nopa_ros.__all__)


def test_the_python_examples_run(samples, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    nopa_ros.save_graph(fuse(samples).graph(), "demo/graph.json")
    for example in blocks(INTERFACES, "python"):
        exec(example, {})
    assert re.search(r"^\d+ cup ", capsys.readouterr().out, re.MULTILINE)
    (box,) = nopa_ros.load_graph("graph.json").objects
    assert box.centroid == pytest.approx((2, 0, 1), abs=0.02)


def test_the_file_examples_read(tmp_path):
    for language in ("json", "jsonl"):
        (tmp_path / language).write_text(*blocks((ROOT / "docs/formats.md").read_text(), language))
    assert [item.id for item in nopa_ros.find(nopa_ros.load_graph(tmp_path / "json"), relation="on", to=9)] == [7]
    picture, config = nopa_ros.Picture(None, 0, 1), nopa_ros.Config().detector
    assert RecordedDetector.from_file(tmp_path / "jsonl").detect(picture, config).relations[0].predicate == "on"
