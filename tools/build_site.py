"""Build the site in _docs: the README, the lessons, the manual and the API pages."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from nbdev.config import get_config
from nbdev.quarto import refresh_quarto_yml
from nbdev.serve import proc_nbs

ROOT = Path(__file__).parents[1]


def page(source: Path) -> str:
    """A Markdown page with its heading as the title, and its links as they lie on the site."""
    heading, _, body = source.read_text(encoding="utf-8").partition("\n")
    body = re.sub(r"\]\((\.\./)?nbs/", r"](\1", body).replace("README.md", "index.md")
    return f"---\ntitle: {json.dumps(heading.lstrip('# '))}\n---\n{body}"


def lesson(source: Path) -> str:
    """A lesson as it is stored, with its folded cells folded, and without directives or tests."""
    notebook = json.loads(source.read_bytes())
    cells = [
        cell
        for cell in notebook["cells"]
        if "if TESTING:" not in "".join(cell["source"]) or cell["cell_type"] != "code"
    ]
    for cell in cells:
        if cell["cell_type"] == "code":
            code = re.sub(r"(?m)^#\|.*\n", "", "".join(cell["source"]))
            code = re.sub(r"^# @title (.*)", r'#| code-fold: true\n#| code-summary: "\1"', code)
            cell["source"] = code.splitlines(keepends=True)
    return json.dumps(notebook | {"cells": cells})


def build() -> None:
    """Let nbdev process the reference notebooks, add the lessons and pages, and render."""
    refresh_quarto_yml()
    staged = proc_nbs(force=True, skip_file_re=r"^([_.]|\d\d_)")
    for source in ROOT.glob("nbs/[0-9]*.ipynb"):
        (staged / source.name).write_text(lesson(source), encoding="utf-8")
    shutil.copytree(ROOT / "docs", staged / "docs", dirs_exist_ok=True)
    for source in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        name = str(source.relative_to(ROOT)).replace("README", "index")
        (staged / name).write_text(page(source), encoding="utf-8")
    subprocess.run(["quarto", "render", "--no-execute"], cwd=staged, check=True)
    site = get_config().doc_path
    shutil.rmtree(site, ignore_errors=True)
    shutil.move(staged / site.name, site)


if __name__ == "__main__":
    build()
