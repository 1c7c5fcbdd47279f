"""A lesson as a page of the site: Markdown, with its stored outputs as HTML."""

import ast
import json
import re
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup

type Cell = dict[str, Any]
WIDGET = "application/vnd.jupyter.widget-view+json"


def fenced(kind: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{kind}\n{text}\n{fence}"


def shown_code(source: str) -> tuple[str, str]:
    """A cell's title, if it is folded, and its code without directives or tests."""
    titled = re.match(r"# @title (.*)\n?", source)
    title = titled[1] if titled else ""
    code = source[titled.end() if titled else 0 :] + "\n"
    code = re.sub(r"(?m)^#\|.*\n|(^#.*\n)*^if TESTING\b.*\n(([ )].*)?\n)*", "", code)
    return title, "" if "only the tests run" in title else code.strip()


def output_html(output: Cell) -> str:
    data = {kind: "".join(value) for kind, value in output.get("data", {}).items()}
    if "image/png" in data:
        return f'<img src="data:image/png;base64,{data["image/png"].strip()}">'
    if "text/html" in data:
        return data["text/html"]
    if output["output_type"] == "error":
        raise ValueError(f"A lesson stores a {output['ename']}: mend it, and run it again.")
    text = data.get("text/plain", "".join(output.get("text", ""))).rstrip()
    return text and f"<pre>{escape(text)}</pre>"


def caption(code: str) -> str:
    """What stands under a widget's still picture. It names the controls that `explore` was given."""
    controls = [
        f"<em>{keyword.arg.replace('_', ' ')}</em>"
        for call in ast.walk(ast.parse(code))
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "explore"
        for keyword in call.keywords
        if keyword.arg
    ]
    *others, last = controls or ["what it shows"]
    listed = f"{', '.join(others)} and {last}" if others else last
    return f"A still picture of a widget. In the running notebook, controls change {listed}."


def outputs(cell: Cell) -> list[str]:
    """A cell's outputs. Their images take the texts in its metadata's `alt`, in order."""
    alt = cell["metadata"].get("alt", [])
    descriptions, blocks, after_widget = iter([alt] if isinstance(alt, str) else alt), [], False
    for output in cell["outputs"]:
        data = output.get("data", {})
        if "text/markdown" in data:
            blocks.append("".join(data["text/markdown"]))
        elif html := output_html(output):
            soup = BeautifulSoup(html, "html.parser")
            for image, description in zip(soup.select("img"), descriptions, strict=False):
                image["alt"] = description
            # The still picture's own note and style are for JupyterLab.
            for extra in soup.select(".qa-still > p:has(> small), .qa-still > style"):
                extra.decompose()
            html = f'<div class="output">{soup}</div>'
            if after_widget:
                label = next(descriptions, "") if soup.img is None else ""
                label = label and f' aria-label="{escape(label)}"'
                note = caption("".join(cell["source"]))
                html = (
                    f'<figure class="still"{label}>{html}<figcaption>{note}</figcaption></figure>'
                )
            blocks.append(fenced("{raw} html", html))
        after_widget = WIDGET in data
    return blocks


def code_cell(cell: Cell) -> list[str]:
    title, code = shown_code("".join(cell["source"]))
    if not code:
        return []
    listing, results = [fenced("ipython3" if "%pip" in code else "python", code)], outputs(cell)
    if re.search(r"(?m)^#\| *export", "".join(cell["source"])):
        listing[0] = "{.exported}\n" + listing[0]
    if not title:
        return listing + results
    summary = re.sub("`(.+?)`", r"<code>\1</code>", escape(title))
    opening = f'<details class="folded"><summary>{summary}</summary>'
    # What a solution prints belongs to it; what another folded cell draws is part of the lesson.
    if title.startswith("Solution"):
        return [opening, *listing, *results, "</details>"]
    return [opening, *listing, "</details>", *results]


def lesson_page(path: Path, relink: Callable[[str], str]) -> str:
    """The whole lesson, with `relink` applied to its prose."""
    blocks = []
    for cell in json.loads(path.read_bytes())["cells"]:
        if cell["cell_type"] == "markdown":
            blocks.append(relink("".join(cell["source"])))
        elif cell["cell_type"] == "code":
            blocks += code_cell(cell)
    beside = " " if "[Open in Colab]" in blocks[0] else "\n\n"
    blocks[0] += f"{beside}{{download}}`Download the notebook <{path.name}>`"
    return "\n\n".join(blocks) + "\n"
