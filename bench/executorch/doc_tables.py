"""Prints the benchmarks' tables, and puts them into docs/performance.md."""

import re
from collections.abc import Sequence
from pathlib import Path


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def replace_section(page: Path, name: str, text: str) -> None:
    """Replaces what stands between <!-- name --> and <!-- /name -->."""
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    page.write_text(pattern.sub(lambda match: f"{match[1]}{text}\n{match[2]}", page.read_text()))


def publish(name: str, table: str, docs: Path | None) -> None:
    print(table, end="\n\n", flush=True)
    if docs:
        replace_section(docs / "performance.md", name, table)
