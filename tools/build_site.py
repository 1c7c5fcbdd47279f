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


def build() -> None:
    """Let nbdev process the notebooks, add the pages, and render."""
    refresh_quarto_yml()
    staged = proc_nbs(force=True)
    for lesson in staged.glob("[0-9]*.ipynb"):
        # A lesson shows each class whole, so nbdev's signature of it would only repeat it.
        notebook = json.loads(lesson.read_bytes())
        notebook["cells"] = [c for c in notebook["cells"] if not c.get("has_sd")]
        for cell in notebook["cells"]:
            title, _, code = "".join(cell["source"]).partition("\n")
            if cell["cell_type"] == "code" and title.startswith("# @title "):
                summary = json.dumps(title.removeprefix("# @title "))
                cell["source"] = f"#| code-fold: true\n#| code-summary: {summary}\n{code}"
        lesson.write_text(json.dumps(notebook), encoding="utf-8")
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
