"""Rewrite what is derived from elsewhere: the repository's address and the recorded figures.

`python tools/sync.py` rewrites; the tests fail where it would change anything.
"""

import json
import re
from collections.abc import Iterator
from configparser import ConfigParser
from pathlib import Path

from qa_lessons import results

ROOT = Path(__file__).parents[1]


def blocks() -> dict[str, str]:
    """The text that belongs between each pair of `<!-- name -->` markers."""
    return {"table": results.table_text(results.table())}


def synced() -> Iterator[tuple[Path, str]]:
    """Each notebook and page, with the text that it should have."""
    settings = ConfigParser()
    settings.read(ROOT / "settings.ini", encoding="utf-8")
    address = f"git+{settings['DEFAULT']['git_url']}"
    derived = blocks()
    for path in [
        ROOT / "README.md",
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("nbs/*.ipynb"),
    ]:
        text = re.sub(
            r"git\+https://[\w./-]+", address, path.read_text(encoding="utf-8")
        )
        for name, block in derived.items():
            before, opening, rest = text.partition(f"<!-- {name} -->")
            _, closing, after = rest.partition(f"<!-- /{name} -->")
            if closing:
                text = f"{before}{opening}\n{block.strip()}\n{closing}{after}"
        yield path, text


if __name__ == "__main__":
    for path, text in synced():
        path.write_text(text, encoding="utf-8", newline="\n")
