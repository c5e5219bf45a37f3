"""Every snippet and link of the manual. For one page: pytest tests/docs -k chat.md"""

import re

import pytest
from checks import check, compile_native
from scratch import run
from snippets import BLOCK, PAGES, ROOT, find_snippets

SNIPPETS = [
    pytest.param(snippet, id=snippet.place)
    for page in PAGES
    for snippet in find_snippets(page.read_text(), page.name)
    if snippet.language != "text"
]


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_snippet(snippet, scratch):
    check(snippet, scratch)


def test_the_readmes_program_says_what_is_wrong_with_the_model(scratch):
    (snippet,) = (each for each in find_snippets((ROOT / "README.md").read_text(), "") if each.language == "cpp")
    program = compile_native(snippet.code, scratch, "cpp")
    (scratch / "model.pte").unlink()
    assert re.search(r"model\.pte.*No such file", run([program], scratch, status=1).stderr)
    (scratch / "model.pte").write_bytes((ROOT / "tests/programs_refused/unknown_operators.pte").read_bytes())
    assert "aten::" in run([program], scratch, status=1).stderr


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken
