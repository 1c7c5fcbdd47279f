"""Installed from a wheel, away from the checkout, the package works offline."""

import os
import subprocess
import sys

PROGRAM = """
import sys
import qa_lessons
from qa_lessons import Reader, results
from qa_lessons.cli import main

assert qa_lessons.__file__.startswith(sys.argv[1])
assert Reader.load().ask("When did it sail?", "The ferry sailed in 1926.", 0).text == "1926"
assert results.table()[0]["dev_f1"]
assert not {"nbdev", "fastcore", "IPython"} & set(sys.modules)
sys.argv[1:] = ["train", "baseline", "--epochs", "1"]
main()
"""


def test_the_wheel_answers_and_trains(checkout, tmp_path):
    site = tmp_path / "site"
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
    ]
    subprocess.run([*install, "--target", site, checkout], check=True)
    assert sum(path.stat().st_size for path in site.glob("qa_lessons/shipped/*")) <= 14_000_000
    environment = os.environ | {"PYTHONPATH": str(site), "QA_LESSONS_BUDGET": "toy"}
    subprocess.run([sys.executable, "-c", PROGRAM, site], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "runs/baseline/weights.safetensors").exists()
