"""The manual's figures, as Markdown made from the records in data/results."""

import json
from typing import Any

from pack_model import packed_size

from qa_lessons.bench import format_bench
from qa_lessons.bench.tables import rate
from qa_lessons.metrics.intervals import Interval, paired_interval
from qa_lessons.results import records
from qa_lessons.results.ablation import ablation_table, ablation_text
from qa_lessons.results.analysis import recorded_outcomes, reliability
from qa_lessons.results.claims import reproduction_text, standing
from qa_lessons.results.ensembles import ensembles_text, recorded_ensembles
from qa_lessons.results.facts import PAPER, recorded_figures
from qa_lessons.results.markdown import figure, markdown_table
from qa_lessons.results.questions import run_scores
from qa_lessons.results.report import REPORT
from qa_lessons.training.runs import open_run, our_records

type Record = dict[str, Any]


def stored(name: str) -> Record:
    return json.loads((records.records_folder() / name).read_bytes())


def core_minutes(run: Record) -> float:
    return sum(part["core_minutes"] for part in run["stretches"])


def headlines(shipped: Record, megabytes: float, rows: list[Record], bench: Record) -> str:
    """The README's figures."""

    def line(model: str, dev: float, test: float | None, note: str = "") -> dict[str, str]:
        return {"SQuAD 2.0": model, "dev F1": f"{dev:.1f}", "test F1": figure(test, ".1f") + note}

    report = max(rows, key=lambda row: row["report_dev_f1"] or 0)
    lines = [
        line(
            f"The shipped model, {megabytes:.0f} MB",
            shipped["best"]["dev_f1"],
            shipped["test"]["f1"],
        ),
        line(
            "The report's best model",
            report["report_dev_f1"],
            report["report_test_f1"],
            ", on another test set",
        ),
    ]
    for row in rows:
        if row["dev_f1"] is not None:
            device = "a CPU" if "CPU" in row["device"] else "a GPU"
            run = f"Our `{row['recipe']}` on {device}, {records.epochs_text(row)} epochs ({row['status']})"
            lines.append(line(run, row["dev_f1"], row["test_f1"]))
    ours, distilbert, _ = bench["pretrained"]
    answering = [rate(ours[way]) / rate(distilbert[way]) for way in ("batches", "singly")]
    training = {row["work"]: rate(row["fast"]) / rate(row["plain"]) for row in bench["train"]}
    return (
        f"{markdown_table(lines)}\n\n{reproduction_text(rows).splitlines()[0]} "
        f"`quick` trains in {core_minutes(stored('quick/run.json')):.0f} minutes of one core. "
        f"On a CPU the shipped model answers {answering[0]:.1f}x as fast as DistilBERT in batches and {answering[1]:.1f}x singly. "
        f"BiDAF trains {training['baseline']:.1f}x and QANet {training['qanet']:.1f}x as fast as the same models in plain PyTorch."
    )


def quick() -> str:
    """A row for each recorded run of the recipe `quick`."""
    runs = map(records.read_record, sorted(records.records_folder().glob("quick*")))
    rows = [
        {
            "seed": str(run["seed"]),
            "dev EM": figure(run["best"]["dev_em"]),
            "dev F1": figure(run["best"]["dev_f1"]),
            "test F1": figure(run["test"]["f1"]),
            "core-minutes": f"{core_minutes(run):.1f}",
            "device": run["device"],
        }
        for run in runs
    ]
    return markdown_table(rows)


def shipped_size(run: Record, megabytes: float) -> str:
    model = run["recipe"]["model"]
    # Packing may have shrunk a layer since the run counted them.
    parameters = sum(weight.numel() for weight in open_run().weights()[0].values())
    return (
        f"The model has {model['blocks']} blocks of width {model['width']} and {parameters:,} parameters, "
        f"and was trained for {run['epochs']:.0f} epochs. With its word table it takes {megabytes:.1f} MB."
    )


def shipped_scores(run: Record) -> str:
    columns = {"EM": "em", "F1": "f1", "AvNA": "avna", "F1 if made to answer": "answerable_f1"}
    halves = {
        "dev, before packing": run["before_packing"]["best"],
        "dev": run["best"],
        "test": {f"dev_{key}": score for key, score in run["test"].items()},
    }
    return markdown_table(
        [
            {"half": half} | {name: figure(scores[f"dev_{key}"]) for name, key in columns.items()}
            for half, scores in halves.items()
        ]
    )


def calibration(bins: int = 5) -> str:
    """How often the shipped model's guess is right, by its confidence."""
    rows = [
        {
            "confidence": f"{row.Index / bins:g} to {(row.Index + 1) / bins:g}",
            "dev questions": f"{row.questions:,}",
            "mean confidence": figure(row.confidence),
            "share right": figure(row.right),
        }
        for row in reliability(recorded_outcomes(), bins).itertuples()
    ]
    return markdown_table(rows)


def reader(study: Record) -> str:
    """The shipped model on passages, typed questions and folders."""
    ways = {
        "own_paragraph": "their own paragraph",
        "lower_case": "the same, in lower case without a question mark",
        "folder": f"a folder of all {study['folder']['paragraphs']:,} dev paragraphs",
        "other_paragraph": "another paragraph of their article",
        "folder_without_the_article": "a folder of half of the articles, without theirs",
    }
    rows = [
        {
            "put to": label,
            "questions": f"{study[way].get('questions', study['questions']):,}",
            "answered": f"{study[way]['answered']:.1f}%",
            "F1": figure(study[way].get("f1"), ".1f"),
            "F1 if made to answer": figure(study[way].get("f1_if_made_to_answer"), ".1f"),
        }
        for way, label in ways.items()
    ]
    return (
        f"These are dev's answerable questions, by the {study['rule']} rule. "
        f"In the last two rows the reader ought to abstain.\n\n{markdown_table(rows)}"
    )


def folder_speed(timed: Record) -> str:
    return (
        f"A folder of {timed['paragraphs']:,} of SQuAD's paragraphs is indexed in {timed['indexing_seconds']:.1f} s. "
        f"A question to it then takes {timed['mean_ms']:.0f} ms on average, {timed['median_ms']:.0f} ms at the median "
        f"and {timed['95th_percentile_ms']:.0f} ms at the 95th percentile, "
        f"over {timed['questions']} dev questions asked singly ({timed['device']}, {timed['clock']})."
    )


def hotpot() -> str:
    """The fine-tuned model between the baseline and the paper."""
    dev, training = recorded_figures("hotpot-dev"), recorded_figures("hotpot-training")
    ours = f"The shipped model with the head, fine-tuned on {training['short']['questions']:,} questions"
    systems = {
        "Word overlap": dev["baseline"],
        ours: dev["model"],
        "Yang et al., on all training and dev questions": PAPER,
    }
    parts = {"answer": "", "fact": "sp_", "joint": "joint_"}
    rows = [
        {"system": system}
        | {
            f"{part} EM / F1": f"{scores[f'{key}em']:.2f} / {scores[f'{key}f1']:.2f}"
            for part, key in parts.items()
        }
        for system, scores in systems.items()
    ]
    polar, minutes = dev["yes_or_no"], sum(stage["cpu_minutes"] for stage in training.values())
    gigabytes = max(stage["peak_megabytes"] for stage in training.values()) / 1000
    return (
        f"{markdown_table(rows)}\n\nOurs are scored on {dev['questions']:,} dev questions, after {minutes:.1f} core-minutes of fine-tuning in {gigabytes:.1f} GB. "
        f"The head's lead over the baseline in fact F1, with its 95% interval, is {Interval(**dev['lead_on_facts'])}. "
        f"Of the {polar['questions']} yes-or-no questions, the model says yes or no to {polar['recognised']}, and gets {polar['right']} right."
    )


def squad_facts() -> str:
    """What the head changes on SQuAD, and whether it beats the start rule."""
    study = recorded_figures("squad")
    gains = {pair: str(Interval(**gain)) for pair, gain in study["f1_differences"].items()}
    labels = {
        "without": "without the head",
        "with": "with the head",
        "frozen": "the sentence scorer alone",
    }
    rows = []
    for name, label in labels.items():
        arm = study["arms"][name]
        gain = str(Interval(**arm["top_gain"])) if "top_gain" in arm else "–"
        rows.append(
            {
                "trained": label,
                "dev F1": figure(arm["f1"]),
                "against the start": gains[f"{name} - start"],
                "top sentence by the start rule": figure(arm["top_by_start"]),
                "the head's gain on that": gain,
            }
        )
    return (
        f"{markdown_table(rows)}\n\nEach run saw {study['training_questions']:,} questions. "
        f"Against the run without it, the head changes F1 by {gains['with - without']}."
    )


def miss(row: Record) -> dict[str, str]:
    """What a record says of why it fell short of the report."""
    run = our_records()[row["recipe"]]
    scores, curves = run_scores(run), run.curves()
    _, low, high = paired_interval(0 * scores.f1, scores.f1, scores.passage)
    early = max(p["dev_f1"] for p in curves if p["epoch"] <= 2 / 3 * row["epochs"])
    return {
        "recipe": row["recipe"],
        "dev F1 (95% interval)": f"{row['dev_f1']:.2f} ({low:.2f} to {high:.2f})",
        "F1 under the report's": figure(row["report_dev_f1"] - row["dev_f1"]),
        "AvNA under the report's": figure(row["report_dev_avna"] - row["dev_avna"]),
        "F1 gained in the last third": figure(row["dev_f1"] - early),
        "epoch of the best F1": figure(run.record()["best"]["epoch"], ".1f"),
        "of the lowest dev loss": figure(min(curves, key=lambda p: p["dev_loss"])["epoch"], ".1f"),
    }


def misses(rows: list[Record]) -> str:
    missed = [miss(row) for row in rows if row["recipe"] in REPORT and standing(row) == "misses"]
    return markdown_table(missed) if missed else "No finished row misses its target."


def kept_weights() -> str:
    names = [f"`{name}`" for name, run in our_records().items() if run.has_weights]
    return f"This release has the weights of {' and '.join(names) or 'neither'}."


def figures() -> dict[str, str]:
    """Each block of figures, by the name of its markers."""
    bench, study, rows = stored("bench-cpu.json"), stored("reader/shipped.json"), records.table()
    shipped, megabytes = open_run().record(), packed_size(open_run()) / 1e6
    return {
        "headlines": headlines(shipped, megabytes, rows, bench),
        "table": records.table_text(rows),
        "standing": reproduction_text(rows),
        "misses": misses(rows),
        "kept": kept_weights(),
        "quick": quick(),
        "ablation": ablation_text(ablation_table()),
        "ensembles": ensembles_text(recorded_ensembles()),
        "shipped": shipped_size(shipped, megabytes),
        "shipped-scores": shipped_scores(shipped),
        "calibration": calibration(),
        "reader": reader(study),
        "hotpot": hotpot(),
        "squad-facts": squad_facts(),
        "bench": format_bench(bench),
        "folder-speed": folder_speed(study["large_folder"]),
    }
