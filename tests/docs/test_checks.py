"""A snippet that is wrong, or that nothing checks, must fail."""

import pytest
from checks import check
from snippets import find_snippets

NOT_RUN = "<!-- not run: it is slow -->"


def page(marks, language, code):
    return f"Prose.\n\n{marks}\n```{language}\n{code}\n```\n"


@pytest.mark.parametrize(
    ("marks", "language", "code", "complaint"),
    [
        ("", "", "tare help", "no way to check"),
        ("", "kotlin", "val x = 1", "no way to check"),
        ("<!-- skip -->", "sh", "true", "unknown marks"),
        ("<!-- not run -->", "sh", "true", "say why"),
        ("", "sh", "tare inspect missing.pte\ntrue", "missing.pte"),
        ("", "sh", "true && scripts/demo", "mark scripts/demo"),
        ("<!-- then: test -e out -->", "sh", "true", "test -e out"),
        ("", "c", "undeclared();", "undeclared"),
        ("", "c", "return 3;", "Status 3"),
        ("", "python", "raise KeyError", "KeyError"),
        ("", "json", "{}", "nothing uses"),
        ("<!-- excerpt: CMakeLists.txt -->", "cmake", "add_subdirectory(tools)\n...\nproject(tare", "in this order"),
        (NOT_RUN, "sh", "scripts/absent", "is missing"),
        (NOT_RUN, "sh", "scripts/bench-arm --jso", "has no --jso"),
        (NOT_RUN, "sh", "scripts/build absent", "is no target"),
        (NOT_RUN, "sh", "true && cmake --build --preset absent", "is no preset"),
        (NOT_RUN, "sh", "cmake -DTARE_ABSENT=ON", "nowhere in the source"),
        (NOT_RUN, "sh", "tare pack model.pte \\\n  --absent", "has no --absent"),
        (NOT_RUN, "swift", "tare_absent()", "nowhere in the source"),
    ],
)
def test_a_bad_snippet_fails(scratch, marks, language, code, complaint):
    (snippet,) = find_snippets(page(marks, language, code), "page")
    with pytest.raises(AssertionError, match=complaint):
        check(snippet, scratch)


def test_marks_and_indented_fences_are_found():
    first = page("<!-- given:\n  a=1\n  b=2\n-->", "sh", "c=3")
    second = "1. A step.\n\n   <!-- continues -->\n   <!-- file: x -->\n   ~~~sh\n   d=4\n   ~~~\n"
    _, snippet = find_snippets(first + second, "page")
    assert (snippet.place, snippet.marks) == ("page:14", {"continues": "", "file": "x"})
    assert snippet.whole_code.split() == ["a=1", "b=2", "c=3", "d=4"]
