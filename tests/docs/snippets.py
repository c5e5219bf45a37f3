"""Finds the fenced snippets of the manual, and the marks that say how each is checked.

By default a snippet is run, in a new folder that scratch.py stocks with small models:

    sh            by bash, with `tare` and `python` on the path
    c, cpp        compiled and linked to the build. Statements without a main() are put into one.
    java, python  likewise
    cmake         configured, in a project that has a target `app`
    text          not at all: it is a diagram, a formula or output

A mark is an HTML comment just above the fence, which readers do not see. A snippet may have several.

    <!-- given: CODE -->      goes before the snippet, in its language. It may take several lines.
    <!-- continues -->        the page's previous snippet in this language goes before it
    <!-- file: NAME -->       is saved under this name, for the page's later snippets too
    <!-- then: COMMAND -->    runs afterwards, in bash. JSON needs this or a later snippet that names its file.
    <!-- excerpt: PATH -->    must stand in this file, which is built and tested. A line of `...` skips any lines.
    <!-- not run: REASON -->  is only compiled, or where that cannot be done, has its names checked by names.py

Any other snippet fails.
"""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
MARKS = {"given", "continues", "file", "then", "excerpt", "not run"}

COMMENT = r"<!--((?:(?!-->).)*)-->"
BLOCK = re.compile(
    rf"(?P<marks>(?:^[ ]*{COMMENT}\s*\n)*)"
    r"^[ ]*(?P<fence>`{3,}|~{3,})(?P<language>[^\n]*)\n(?P<code>.*?)(?:^[ ]*(?P=fence)[ ]*$|\Z)",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Snippet:
    place: str
    language: str
    code: str
    marks: dict
    earlier: list  # the snippets above it on its page
    later: list

    @property
    def whole_code(self):
        """With all that its marks put before it."""
        before = ""
        if "continues" in self.marks:
            before = [other for other in self.earlier if other.language == self.language][-1].whole_code
        return before + self.marks.get("given", "") + "\n" + self.code


def read_marks(comments):
    marks = {}
    for comment in re.findall(COMMENT, comments, re.DOTALL):
        name, _, value = comment.partition(":")
        marks[name.strip()] = textwrap.dedent(value).strip()
    return marks


def find_snippets(markdown, page):
    snippets = []
    for block in BLOCK.finditer(markdown):
        line = markdown.count("\n", 0, block.start("fence")) + 1
        code, marks = textwrap.dedent(block["code"]), read_marks(block["marks"])
        snippet = Snippet(f"{page}:{line}", block["language"].strip(), code, marks, list(snippets), [])
        for other in snippets:
            other.later.append(snippet)
        snippets.append(snippet)
    return snippets
