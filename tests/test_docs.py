"""Runs the manual, a page at a time, in a folder of its own.

A block with a title is saved under it. Python and commands are run, and configs are loaded.
"""

import json
import re
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from streamuncertain.config.load import SECTIONS, General, load_config
from tests.reader import Reader, parse_commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@each_page
def test_its_blocks_run(page, tmp_path, ports, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    for folder in ("configs", "replay"):
        Path(folder).symlink_to(ROOT / folder)
    namespace = {"__name__": "__main__"}
    with Reader(ports, monkeypatch) as reader:
        for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
            if title:
                Path(title).parent.mkdir(parents=True, exist_ok=True)
                Path(title).write_text(reader.localised(text), encoding="utf-8")
            match language:
                case "python":
                    exec(compile(text, page.name, "exec"), namespace)
                case "sh" | "console":
                    reader.type(text)
                case "yaml" if YAML(typ="safe").load(text).keys() <= {
                    *SECTIONS,
                    *General.model_fields,
                }:
                    lacking = "" if "sources:" in text else "sources: {gps: {driver: nmea}}\n"
                    Path("block.yaml").write_text(lacking + text, encoding="utf-8")
                    assert load_config("block.yaml").sources
                case "yaml" | "ini":
                    parse_commands(text)
                case "json":
                    assert json.loads(text)
                case "toml":
                    assert tomllib.loads(text)
                case _:
                    assert language == "text"


@each_page
def test_its_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
