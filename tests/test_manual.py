import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

import rowscout
from edge.capture.config import config_keys
from rowscout.cli import SUMMARIES, main
from testbed.jobs import JOBS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in PAGES)


def commands(group, words="rowscout"):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{words} {name}")
        else:
            yield f"{words} {name}", command


COMMANDS = dict(commands(main))


@pytest.mark.parametrize("words", COMMANDS)
def test_every_command_and_option_is_documented(words):
    options = [each.opts[-1] for each in COMMANDS[words].params if isinstance(each, click.Option)]
    assert [word for word in (words, *options) if not re.search(rf"{word}(?![\w-])", MANUAL)] == []


def test_every_command_module_is_listed():
    assert {path.stem for path in (ROOT / "rowscout" / "cli").glob("[!_]*.py")} == set(SUMMARIES)


def test_every_command_is_benchmarked():
    timed = {job.command.split()[0] for job in JOBS}
    assert {words.split()[1] for words in COMMANDS} - timed == set()


def test_every_config_key_is_documented():
    page = (ROOT / "docs" / "config.md").read_text(encoding="utf-8")
    names = [key.rpartition(".")[2] for key, _ in config_keys()]
    assert [name for name in names if not re.search(rf"`\[?{name}\]?`", page)] == []


def test_help_imports_no_large_library():
    program = (
        "import sys, rowscout.cli as cli; cli.main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert {"numpy", "cv2", "PIL", "msgspec", "httpx", "tqdm", "sqlite3"} & set(loaded.split()) == set()


@pytest.mark.parametrize("name", rowscout.__all__)
def test_every_public_name_exists_and_is_documented(name):
    assert getattr(rowscout, name).__name__ == name
    assert f"`{name}`" in (ROOT / "docs" / "python.md").read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text(encoding="utf-8")


def test_the_pages_that_messages_and_comments_name_exist():
    packages = ("rowscout", "ground_station", "edge", "firmware_bridge", "benchmarks", "systemd")
    files = [path for name in packages for path in (ROOT / name).rglob("*.*") if path.suffix != ".pyc"]
    named = {page for path in files for page in re.findall(rb"docs/[\w-]+\.md", path.read_bytes())}
    assert named and [page for page in named if not (ROOT / page.decode()).exists()] == []


def test_the_files_that_the_manual_names_exist():
    packages = "rowscout|ground_station|edge|firmware_bridge|tests|benchmarks"
    paths = re.findall(rf"`((?:{packages})/[\w/.-]*)`", MANUAL)
    modules = [name.replace(".", "/") for name in re.findall(r"python -m (\w+\.[\w.]*\w)", MANUAL)]
    assert [
        path for path in paths + modules if not (ROOT / path).exists() and not (ROOT / f"{path}.py").exists()
    ] == []
