"""The reference pages are generated, and must be generated again when the source changes."""

import re
import runpy
from pathlib import Path

import pytest

from tamis.cli.main import COMMANDS, command_parser

ROOT = Path(__file__).parent.parent


def test_the_reference_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "tools/reference.py"))["render"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert not stale, "Run: python tools/reference.py"
    assert len(pages) == 2


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_in_a_commands_help_is_in_its_section_or_among_the_shared(name):
    page = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    sections = re.split(r"^## ", page, flags=re.MULTILINE)
    text = "".join(part for part in sections if part.startswith((name, "Shared options")))
    parser = command_parser(name)
    parsers = [parser, *(parser.get_default("actions") or {}).values()]
    flags = {flag for each in parsers for action in each._actions for flag in action.option_strings}
    undocumented = {flag for flag in flags if flag.startswith("--") and f"`{flag}" not in text}
    assert undocumented <= {"--help", "--json"}
