"""What earlier releases stored still opens, answers the same, and resumes."""

import json
import shutil

import pytest
from conftest import ROOT

from qa_lessons import Reader
from qa_lessons.data.corpus import open_corpus
from qa_lessons.recipes import restore_recipe
from qa_lessons.training.launch import train
from qa_lessons.training.runs import RUN_FORMAT, Run


@pytest.mark.parametrize("version", range(1, RUN_FORMAT + 1))
def test_a_stored_run_answers_and_resumes(version, tmp_path):
    folder = shutil.copytree(ROOT / f"tests/stored/format-{version}", tmp_path / "runs")
    run, then = (
        Run(folder / "sa-bidaf"),
        json.loads((folder / "answer.json").read_text()),
    )
    now = Reader.load(run.folder).ask(then["question"], then["passage"])
    assert now.guess == then["guess"]
    assert now.confidence == pytest.approx(then["confidence"], abs=1e-4)
    assert len(run.guesses().ids) == 8 and run.curves()[0]["step"] == 1

    recipe = restore_recipe(run.record()["recipe"])
    assert train(recipe, open_corpus(folder / "data.npz"), folder).record()["finished"]
