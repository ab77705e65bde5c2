import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tamis.cli.main import parsers

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def code(page, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    return "\n".join(blocks)


@pytest.fixture
def checkout(folder, examples):
    (folder / "examples").symlink_to(examples)
    return folder


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("training", "my card has not come yet,card_arrival"),
        ("experiments", "which the search never saw"),
        ("few-shot", "accuracy is unknown"),
        ("labelling", "where true recall was"),
        ("exploring", "Saved clean.csv"),
        ("production", "Kept "),
        ("learners", "600 held-out rows"),
    ],
)
def test_the_commands_in_the_docs_run(checkout, page, shown):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = ["bash", "-euo", "pipefail", "-c", code(f"docs/guides/{page}.md", "sh")]
    done = subprocess.run(script, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert shown in done.stdout


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/guides/python.md",
        "docs/guides/learners.md",
        "docs/guides/few-shot.md",
        "docs/guides/production.md",
    ],
)
def test_the_python_examples_run(checkout, page):
    exec(code(page, "python"), {})
    assert (checkout / "tickets.tamis").is_file()


def test_the_readme_shows_what_train_prints(checkout, command):
    typed, *shown = code("README.md", "text").splitlines()
    sentences, _table, saved = command(*typed.split()[2:]).out.split("\n\n")
    printed = [*sentences.splitlines(), saved.strip()]
    for line, real in zip(shown, printed, strict=True):
        expected = re.split(r"(\d[\d.]*)", line.removesuffix("; ..."))
        found = re.split(r"(\d[\d.]*)", real.partition("; ")[0] if "..." in line else real)
        assert found[::2] == expected[::2]
        figures = [[float(one.rstrip(".")) for one in parts[1::2]] for parts in (found, expected)]
        assert figures[0] == pytest.approx(figures[1], rel=0.01, abs=0.004)


@pytest.mark.parametrize("name", parsers()[1])
def test_every_option_is_in_the_reference(name):
    sections = re.split(
        r"^## ", (ROOT / "docs/reference/commands.md").read_text("utf-8"), flags=re.MULTILINE
    )
    text = "".join(part for part in sections if part.startswith((f"{name}\n", "Shared options")))
    parser = parsers()[1][name]
    helps = [one.format_help() for one in (parser, *(parser.get_default("actions") or {}).values())]
    options = set(re.findall(r"(?<![\w-])--[a-z-]+", "".join(helps)))
    assert {option for option in options - {"--help"} if f"`{option}" not in text} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = (page.parent / path if path else page).read_text("utf-8", "replace")
        headings = re.findall(r"^#+ (.*)", target, re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in headings
        ]
