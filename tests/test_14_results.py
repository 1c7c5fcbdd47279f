"""Lesson 14's standings and verdicts are right, whatever the records hold."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from qa_lessons.budgets import BUDGETS
from qa_lessons.data.toy import World
from qa_lessons.metrics.intervals import Interval
from qa_lessons.recipes import RECIPES
from qa_lessons.results import claims, record, table
from qa_lessons.results.report import REPORT
from qa_lessons.training.launch import train


@pytest.mark.parametrize(
    "status, f1, word, text",
    [
        ("as written", 68.6, "reproduces", "reproduces the report: its dev F1 is 68.60"),
        ("as written", 65.0, "misses", "misses the target of 68.60 by 3.60"),
        ("stopped early", 71.0, "unfinished", "is unfinished: its best dev F1 after 3 of 15"),
        ("not yet evaluated", None, "unfinished", "is unfinished, with no score yet"),
        ("changed", 71.0, "changed", "finished with changed settings"),
        ("not run", None, "not run", "has not been run"),
        ("not shown: trained on toy world", None, "not run", "has not been run"),
    ],
)
def test_only_a_run_finished_as_written_reproduces_or_misses(status, f1, word, text):
    row = {"recipe": "sa-bidaf", "status": status, "dev_f1": f1, "epochs": 3, "recipe_epochs": 15}
    assert claims.standing(row) == word
    said = claims.reproduction_text([row, row | {"recipe": "quick"}])
    assert f"`sa-bidaf` {text}" in said and "quick" not in said
    assert f"{status == 'as written':d} as written, and reproduce {word == 'reproduces':d}." in said


def test_beating_a_starved_run_proves_nothing():
    gains = Interval(2, 1, 3), Interval(-2, -3, -1), Interval(0.5, -0.5, 1.5)
    for starved, expected in [
        ((False, False), ["holds", "reverses", "noise"]),
        ((True, False), ["not measured", "reverses", "not measured"]),
        ((False, True), ["holds", "not measured", "not measured"]),
    ]:
        assert [claims.verdict(gain, *starved) for gain in gains] == expected
    whole, halved, cut, also_cut = (
        {"epochs": done, "recipe_epochs": planned}
        for done, planned in [(30, 30), (15, 15), (3, 30), (3, 15)]
    )
    assert claims.starved(cut, halved)
    assert not claims.starved(halved, whole) and not claims.starved(cut, also_cut)


def test_curves_show_the_reports_rows_alone_each_in_its_colour():
    points = pd.DataFrame({"recipe": [*REPORT, "quick", "best"], "epoch": 1})
    figure = claims.plot_curves(points.assign(**dict.fromkeys(claims.MEASURES, 1.0)))
    colours = [line.get_color() for line in figure.axes[0].lines]
    plt.close(figure)
    assert len(colours) == len(set(colours)) == len(REPORT)


def test_toy_records_are_judged_and_never_pass_for_squad(tmp_path):
    toy, records = BUDGETS["toy"], tmp_path / "records"
    corpus = toy.corpus(World(questions=64, dev_questions=40))
    for name in REPORT:
        run = train(toy.size(RECIPES[name]).but(epochs=1), corpus, tmp_path, progress=False)
        record(run.folder, records, corpus.dev.examples)
    scores = {row["recipe"]: row["dev_f1"] for row in table(records, corpus.name)}
    findings = claims.judge(records, corpus.name)
    gains = [scores[claim.after] - scores[claim.before] for claim in claims.CLAIMS]
    assert np.allclose(findings["difference"], gains, atol=0.1)
    assert (findings["low"] <= findings["high"]).all()
    assert set(claims.curves(records, corpus.name)["recipe"]) == set(REPORT)

    assert all(row["dev_f1"] is None for row in table(records)) and claims.curves(records).empty
    assert set(claims.judge(records)["verdict"]) == {"not measured"}
    plt.close(claims.plot_curves(claims.curves(records)))
