"""A real training process, killed at several moments, ends as if left alone."""

import os
import subprocess
import sys
import time

import torch

from qa_lessons.training.runs import Run

# A checkpoint after every step, so that kills also land in the middle of writes.
PROGRAM = """
import sys
from qa_lessons.budgets import BUDGETS
from qa_lessons.data.toy import World
from qa_lessons.recipes import RECIPES
from qa_lessons.training import launch, trainer

trainer.CHECKPOINT_SECONDS = 0
toy = BUDGETS["toy"]
recipe = toy.size(RECIPES["best"]).but(dropout=0.1, epochs=3)
launch.train(recipe, toy.corpus(World(questions=480, dev_questions=32)), sys.argv[1])
"""


def start(out):
    on_cpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    return subprocess.Popen([sys.executable, "-c", PROGRAM, out], env=on_cpu)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    assert start(tmp_path / "alone").wait() == 0
    alone, killed = Run(tmp_path / "alone/best"), Run(tmp_path / "killed/best")
    moments = [
        lambda: killed.exists,
        lambda: (
            any(killed.folder.glob(".checkpoint*.partial"))
            or killed.checkpoint.exists()
        ),
        lambda: (killed.folder / "weights.safetensors").exists(),
        lambda: killed.record().get("steps", 0) >= 24,
    ]
    for reached in moments:
        process = start(tmp_path / "killed")
        while process.poll() is None and not reached():
            time.sleep(0.001)
        process.kill()
        assert process.wait() != 0 and not killed.record()["finished"]

    assert start(tmp_path / "killed").wait() == 0
    torch.testing.assert_close(killed.weights()[0], alone.weights()[0], rtol=0, atol=0)
    assert [row["train_loss"] for row in killed.curves()] == [
        row["train_loss"] for row in alone.curves()
    ]
    assert not list(killed.folder.glob("*.partial"))
