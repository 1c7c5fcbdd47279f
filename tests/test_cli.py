"""The command line, as a user meets it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from qa_lessons import Reader
from qa_lessons.data.sample import sample_examples, sample_json
from qa_lessons.recipes import RECIPES
from qa_lessons.results import records_folder
from qa_lessons.training.runs import open_run

PASSAGE = "The ferry to Norrvik first sailed in 1926. It was built of pine."
QUESTION = "When did the ferry first sail?"


@pytest.fixture
def sample(tmp_path):
    path = tmp_path / "sample.json"
    path.write_text(json.dumps(sample_json()))
    return path


def test_ask_gives_the_fields_of_an_answer(command):
    Path("ferry.txt").write_text(PASSAGE, "utf-16")
    answer = json.loads(command("ask", QUESTION, "ferry.txt", "--json")[1])
    assert answer["text"] == answer["guess"] == PASSAGE[answer["start"] : answer["end"]] == "1926"
    assert answer["evidence"][0]["text"] == PASSAGE[:42] and 0.5 < answer["confidence"] < 1


def test_ask_shows_text_as_typed_whatever_the_default_encoding():
    passage = "The [red]Åland[/pier] ferry \x1b[2J first sailed in 1926."
    ascii_only = os.environ | {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
    }
    program = [Path(sys.executable).with_name("qa-lessons"), "ask", QUESTION, "-"]
    shown = subprocess.check_output(program, input=passage.encode(), env=ascii_only)
    assert b"1926" in shown and rb"[red]\xc5land[/pier]" in shown and b"\x1b" not in shown


def test_ask_reads_folders_and_gives_the_place(command, caplog):
    Path("notes").mkdir()
    Path("notes/ferry.md").write_text(f"# Boats\n\n{PASSAGE}\n")
    Path("notes/bad\x1b[2J.pdf").write_text("Not a PDF.")
    Path("barge.txt").write_text("The old barge, a ferry for coal, first sailed in 1899.")
    question = "When did the ferry to Norrvik first sail?"
    status, output, _ = command("ask", question, "notes", "barge.txt")
    assert status == 0 and output.startswith("1926 (") and "notes/ferry.md, line 3" in output
    assert PASSAGE[:42] in output and "not a whole PDF" in caplog.text
    both = json.loads(command("ask", question, "barge.txt", "notes", "--json", "-n", 5)[1])
    assert [(a["guess"], a["file"], a["line"], a["page"]) for a in both] == [
        ("1926", "notes/ferry.md", 3, None),
        ("1899", "barge.txt", 1, None),
    ]
    message = command("ask", question, "notes/bad\x1b[2J.pdf")[2]
    assert r"bad\x1b[2J.pdf" in message and "\x1b" not in message


def test_ask_says_so_when_nothing_matches(command):
    Path("tides.txt").write_text("".join(f"# Day {n}\nThe tide rose.\n" for n in range(20)))
    status, output, _ = command("ask", "Who is it?", "tides.txt")
    assert status == 0 and output.startswith("No answer") and "No passage has" in output
    answer = json.loads(command("ask", "Who is it?", "tides.txt", "--json")[1])
    assert (answer["text"], answer["file"], answer["margin"]) == ("", None, None)
    assert json.loads(command("ask", "Who is it?", "tides.txt", "--json", "-n", 2)[1]) == []


def test_either_rule_can_be_asked_for(command):
    Path("ferry.txt").write_text(PASSAGE)
    for options, rule in [([], "everyday"), (["--rule", "strict"], "strict")]:
        assert f"{rule} rule" in command("ask", QUESTION, "ferry.txt", *options)[1]
    reader = Reader.load()
    questions = ["When did the boat first leave Norrvik?", "When did the ferry last sail?"]
    rows = [{"id": question, "question": question, "context": PASSAGE} for question in questions]
    Path("mine.json").write_text(json.dumps(rows))
    assert reader.predict(rows, rule="strict") != reader.predict(rows, rule="everyday")
    for options, rule in [([], "strict"), (["--rule", "everyday"], "everyday")]:
        assert command("predict", "mine.json", "-o", "out.json", *options)[0] == 0
        assert json.loads(Path("out.json").read_text()) == reader.predict(rows, rule=rule)


def test_every_question_gets_a_prediction_that_score_accepts(command):
    rows = [
        (1, QUESTION, PASSAGE, "1926"),
        (2, " ", PASSAGE, ""),
        (3, QUESTION, "", ""),
    ]
    Path("mine.csv").write_text(
        "id,question,context,answer\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    )
    assert command("predict", "mine.csv", "-o", "out.json")[0] == 0
    assert json.loads(Path("out.json").read_text()) == {"1": "1926", "2": "", "3": ""}
    scores = json.loads(command("score", "mine.csv", "out.json", "--json")[1])
    assert scores["exact"] == scores["avna"] == 100 and scores["NoAns_total"] == 2


def write_questions(name, ids="ab"):
    rows = [{"id": id, "question": QUESTION, "context": PASSAGE, "answer": "1926"} for id in ids]
    Path(name).write_text(json.dumps(rows))


@pytest.mark.parametrize(
    "content",
    [
        {"name": "my-project", "version": 3},
        {"theme": "dark"},
        {"exact": 71.5, "f1": 74.2},
        {"a": -7.25, "b": 3.5},
        {"a": "1926", "another file's": "pine"},
        {},
    ],
)
def test_predict_replaces_no_other_file(command, content):
    write_questions("mine.json")
    Path("other.json").write_text(json.dumps(content))
    status, _, message = command("predict", "mine.json", "-o", "other.json")
    assert status == 1 and "does not hold predictions" in message and "--force" in message
    assert json.loads(Path("other.json").read_text()) == content


@pytest.mark.parametrize("name", ["out.json", "out.json.gz", "out.csv"])
def test_predict_replaces_its_own_output_or_what_it_is_told_to(command, name):
    Path(name).write_text("notes")
    for ids, options in [("ab", ["--force"]), ("abc", [])]:
        write_questions("mine.json", ids)
        assert command("predict", "mine.json", "-o", name, *options)[0] == 0
        scores = json.loads(command("score", "mine.json", name, "--json")[1])
        assert (scores["exact"], scores["total"]) == (100, len(ids))


def test_no_command_overwrites_its_input_or_other_data(command, sample):
    Path("glove.txt").write_text("the 0.1 0.2\n")
    write_questions("mine.json")
    prepare = ["prepare", "--vectors", "glove.txt", "-o", "mine.npz", "--data"]
    assert command(*prepare, sample)[0] == command(*prepare, sample)[0] == 0
    before = sample.read_bytes(), Path("mine.npz").read_bytes()
    assert "input" in command("predict", sample, "-o", sample.name)[2]
    assert "input" in command(*prepare, "mine.npz")[2]
    assert "other than mine.json" in command(*prepare, "mine.json")[2]
    assert (sample.read_bytes(), Path("mine.npz").read_bytes()) == before
    assert command(*prepare, "mine.json", "--force")[0] == 0


def test_fine_tuning_says_what_it_did_with_uneven_passages(command):
    names = "Ada Bram Cleo Dirk Elin Finn Gro Hugo Ines Joss".split()
    long = " ".join(f"{name} rows boat {n}." for n, name in enumerate(names))
    rows = [f"Who rows boat {n}?,{long},{name}" for n, name in enumerate(names)]
    rows.insert(0, "Who sails?,Kari sails.,Kari")
    Path("boats.csv").write_text("\n".join(["question,context,answer", *rows]))
    status, output, _ = command("fine-tune", "boats.csv", "--epochs", 1)
    assert status == 0 and "10 to train on, 1 held out" in output
    assert all(part in output for part in ("before: EM", "after: EM", "Kept in"))
    again = ["fine-tune", "boats.csv", "--epochs", 2]
    assert "--force" in command(*again)[2] and command(*again, "--force")[0] == 0


def test_every_recipe_trains_and_its_run_answers(command, sample):
    options = ["--budget", "toy", "--data", sample, "--epochs", 1, "--processes", 1]
    status, output, _ = command("train", *RECIPES, *options)
    assert status == 0 and output.count("finished") == len(RECIPES)
    for name in RECIPES:
        assert command("predict", sample, "-o", "out.json", "--model", f"runs/{name}")[0] == 0
        assert len(json.loads(Path("out.json").read_text())) == len(sample_examples())
    rows = json.loads(command("table", "--json", "--runs", "runs")[1])
    assert rows and all(row["dev_f1"] is None for row in rows), "These are not SQuAD runs."


def test_an_ablation_prints_its_table_and_its_runs_combine(command, sample):
    data = ["--budget", "toy", "--data", sample]
    status, output, _ = command("ablate", *data, "--epochs", 1, "--processes", 1)
    assert status == 0 and output.count(" to +") + output.count(" to -") == 8
    assert "trained on sample.json" in output
    pair = ["runs/best.control", "runs/best.adamw"]
    assert "other data" in command("combine", *pair, "--budget", "toy")[2]
    assert "against its best member" in command("combine", *pair, *data)[1]
    model = "runs/best.control+best.adamw"
    assert command("predict", sample, "-o", "out.json", "--model", model)[0] == 0
    assert len(json.loads(Path("out.json").read_text())) == len(sample_examples())


def test_runs_combine_on_their_own_vectors(command, sample, monkeypatch):
    small = ["--set", "width=24", "--set", "blocks=1", "--epochs", 1, "--data", sample]
    for name in "ab":
        assert command("train", "quick", *small, "--set", f"name={name}")[0] == 0
    assert "against its best member" in command("combine", "runs/a", "runs/b", "--data", sample)[1]
    assert "holds no weights" in command("combine", records_folder() / "quick", "runs/b")[2]
    monkeypatch.delenv("QA_LESSONS_BUDGET", raising=False)
    monkeypatch.setenv("QA_LESSONS_DATA", "empty")
    assert "has no train-v2.0.json" in command("combine", "runs/a", "runs/b")[2]


@pytest.mark.parametrize("words", ["train qanet", "ablate"])
def test_squad_is_the_data_unless_a_toy_is_asked_for(command, monkeypatch, words):
    monkeypatch.delenv("QA_LESSONS_BUDGET", raising=False)
    monkeypatch.setenv("QA_LESSONS_DATA", "empty")
    assert "has no train-v2.0.json" in command(*words.split())[2]


def test_a_toy_is_trained_when_asked_for(command, monkeypatch):
    monkeypatch.setenv("QA_LESSONS_BUDGET", "toy")
    assert "on toy world" in command("train", "baseline", "--minutes", 0)[1]
    refusal = command("train", "baseline", "--seed", 1)[2]
    assert "differs in its seed" in refusal and "with --force" in refusal


def test_prepared_data_trains(command, sample):
    Path("glove.txt").write_text("the 0.1 0.2\nwhat 0.3 0.4\n")
    assert command("prepare", "--data", sample, "--vectors", "glove.txt", "-o", "mine.npz")[0] == 0
    assert "finished" in command("train", "baseline", "--data", "mine.npz", "--epochs", 1)[1]


def test_hotpotqa_goes_through_train_predict_and_score(command):
    context = [
        ["Norrvik", ["Norrvik is a port.", " It lies on the Esk."]],
        ["Ferry", ["The ferry left Norrvik."]],
    ]
    facts = [["Norrvik", 1], ["Ferry", 0]]
    records = [
        {
            "_id": str(n),
            "question": "Where did it leave?",
            "answer": answer,
            "context": context,
            "supporting_facts": facts,
        }
        for n, answer in enumerate(["the Esk", "yes"] * 4)
    ]
    Path("hotpot.json").write_text(json.dumps(records))
    options = "--budget toy --data hotpot.json --epochs 20 --batch-size 1".split()
    assert command("train", "sa-bidaf", *options, "--set", "unrelated=0.5")[0] == 0
    assert not open_run("runs/sa-bidaf").record()["recipe"]["training"]["unrelated"]
    command("predict", "hotpot.json", "-o", "out.json", "--model", "runs/sa-bidaf")
    assert json.loads(Path("out.json").read_text())["sp"]["0"] == facts
    reader = Reader.load("runs/sa-bidaf")
    assert (reader.window, reader.context_window) == (400, 4096)
    assert json.loads(command("score", "hotpot.json", "out.json", "--json")[1])["sp_f1"] == 100


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["score", "absent.json", "sample.json"], "absent.json"),
        (["predict", "broken.json", "-o", "out.json"], "broken.json"),
        (
            ["prepare", "--data", "sample.json", "--vectors", "en_core_web_absent"],
            "spacy download",
        ),
        (["train", "bidaff"], "choose from baseline"),
        (["train", "baseline", "--budget", "huge"], "choose from toy"),
        (["train", "baseline", "--data", "absent.npz"], "absent.npz"),
        (["ask", QUESTION, "sample.json", "--model", "nowhere"], "no run in nowhere"),
    ],
)
def test_a_fault_gives_one_sentence(command, sample, arguments, advice):
    Path("broken.json").write_text('{"data": [')
    status, output, message = command(*arguments)
    assert status == 1 and not output
    assert advice in message and "\n" not in message


def test_any_setting_can_be_set(command):
    given = (
        "name=mine",
        "kernels=[3]",
        "optimizer=adamw",
        "learning-rate=1e-3",
        "attention=false",
    )
    options = [word for setting in given for word in ("--set", setting)]
    assert command("train", "char", "--budget", "toy", "--minutes", 0, *options)[0] == 0
    recipe = json.loads(Path("runs/mine/run.json").read_text())["recipe"]
    embedding, optimizer = recipe["model"]["embedding"], recipe["training"]["optimizer"]
    assert (embedding["kernels"], embedding["attention"]) == ([3], False)
    assert (optimizer["name"], optimizer["learning_rate"]) == ("adamw", 0.001)
    for setting, message in [
        ("rate=1", "did you mean learning_rate"),
        ("epochs=many", "is a number"),
        ("heads=5", "divides the width"),
        ("heads", "NAME=VALUE"),
        ("name=../up", "cannot give its name to a folder"),
        ("batch_size=0", "at least 1"),
    ]:
        status, _, said = command("train", "qanet", "--budget", "toy", "--set", setting)
        assert status == 1 and message in said
    assert [path.name for path in Path("runs").iterdir()] == ["mine"]
