"""The manual's links, and the paths that it and the source mention, lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*MANUAL, *(ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^):]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_every_relative_link_resolves(page):
    broken = [(file, name) for file, name in links(page) if not file.exists() or (name and name not in anchors(file))]
    assert broken == []


@each_page
def test_every_source_path_that_a_page_names_exists(page):
    """A page may give a path from the repository's root, or from the package's."""
    bases = [ROOT, ROOT / "src" / "scops"]
    folders = "|".join(re.escape(path.name) for base in bases for path in base.iterdir() if path.is_dir())
    paths = re.findall(rf"[` ]((?:{folders})/[\w/.-]*[\w/])", page.read_text("utf-8"))
    assert [
        path for path in paths if not path.startswith(".venv") and not any((b / path).exists() for b in bases)
    ] == []


def test_the_readme_links_to_every_page():
    assert set(MANUAL) - {file for file, _ in links(ROOT / "README.md")} == set()


def test_every_page_that_the_code_mentions_exists():
    folders = [ROOT / name for name in ("src", "tests", "benchmarks", "examples")]
    files = [file for folder in folders for file in folder.rglob("*") if file.suffix in (".py", ".cl", ".h")]
    mentions = {(file, page) for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert mentions
    assert [(file, page) for file, page in mentions if not (ROOT / page).exists()] == []
