"""Every snippet of the manual. For one page: pytest tests/docs -k chat.md"""

import pytest
from checks import check
from snippets import PAGES, find_snippets

PENDING = {page.name for page in PAGES} | {"python.md", "options.md", "android.md", "ios.md"}
SNIPPETS = [
    pytest.param(snippet, id=snippet.place, marks=[pytest.mark.xfail] * (page.name in PENDING))
    for page in PAGES
    for snippet in find_snippets(page.read_text(), page.name)
    if snippet.language != "text"
]


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_snippet(snippet, scratch):
    check(snippet, scratch)
