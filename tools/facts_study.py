"""The evidence head on real HotpotQA and SQuAD questions: the records that lesson 09 draws.

Each part of the study is one function that returns plain figures, with no passage or question.
docs/supporting-facts.md has the commands and the results.
"""

import json
import math
import random
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer
from torch import nn

from qa_lessons.bench.measure import peak_memory
from qa_lessons.data.augmentation import AugmentationConfig
from qa_lessons.data.batches import Batch, Batcher
from qa_lessons.data.corpus import Corpus, build_corpus, hold_out
from qa_lessons.data.downloads import load_examples
from qa_lessons.data.prepared import prepare
from qa_lessons.data.squad import Example, Sentence
from qa_lessons.inference.predictions import predict, sentence_probabilities
from qa_lessons.metrics.hotpot import score_hotpot
from qa_lessons.metrics.intervals import paired_interval
from qa_lessons.metrics.per_question import question_scores
from qa_lessons.metrics.squad import normalize
from qa_lessons.models.evidence import FACT_WEIGHT, fact_loss
from qa_lessons.models.logits import Logits
from qa_lessons.reader import Reader
from qa_lessons.results.facts import figures_path
from qa_lessons.storage import check_replaceable, write_json
from qa_lessons.training import launch
from qa_lessons.training.finetune import GENTLE, SCORER, with_new_head
from qa_lessons.training.optimizers import OptimizerConfig
from qa_lessons.training.recipe import Recipe, restore_recipe
from qa_lessons.training.runs import Run, open_run

type Figures = dict[str, Any]


def _other_figures(path: Path, figures: Any) -> str:
    """Earlier figures of a part have the same names at the top, or in their first row."""
    with suppress(ValueError, TypeError, IndexError):
        old, new = (
            f[0] if isinstance(f, list) else f for f in (json.loads(path.read_bytes()), figures)
        )
        if set(old) == set(new):
            return ""
    return "holds something other than these figures"


def save_figures(name: str, figures: Any, folder: Path | None = None, force: bool = False) -> None:
    """Keep one part's figures with the package's records, or in `folder`."""
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 4))
    path = figures_path(name, folder)
    check_replaceable(path, partial(_other_figures, path, rounded), force)
    write_json(path, rounded)


_NAME = re.compile(r"\b[A-Z0-9]\w*(?: [A-Z0-9]\w*)*")
_OPENERS = {
    "it",
    "he",
    "she",
    "they",
    "its",
    "his",
    "her",
    "this",
    "in",
    "on",
}  # Capitals that are no names.
_POLAR = re.compile(r"(is|are|was|were|do|does|did|has|have|can)\b", re.IGNORECASE)


def ranked_sentences(example: Example, rare: bool) -> list[Sentence]:
    """An example's sentences, from the most to the least like its question.

    A shared word counts once or, with `rare`, by the logarithm of how few sentences hold it.
    """
    asked = set(normalize(example.question).split())
    shared = {
        s: asked.intersection(normalize(example.passage[s.start : s.end]).split())
        for s in example.sentences
    }
    holders = Counter(word for words in shared.values() for word in words)
    worth = {
        word: math.log(len(shared) / count) if rare else 1.0 for word, count in holders.items()
    }
    # fsum does not depend on a set's order, so ties fall the same way in every process.
    return sorted(shared, key=lambda s: -math.fsum(worth[word] for word in shared[s]))


def _new_name(example: Example, sentences: Sequence[Sentence]) -> str:
    """The first name or number that the question does not hold, or "yes" to a yes-or-no question."""
    if _POLAR.match(example.question):
        return "yes"
    asked = set(normalize(example.question).split())
    names = (name for s in sentences for name in _NAME.findall(example.passage[s.start : s.end]))
    return next((name for name in names if set(normalize(name).split()) - asked - _OPENERS), "")


def overlap_scores(examples: Sequence[Example], most: int = 5) -> list[Figures]:
    """HotpotQA's scores for each form of the baseline and each number of sentences."""
    ranked = {rare: [ranked_sentences(e, rare) for e in examples] for rare in (False, True)}
    rows = []
    for rare, count in product(ranked, range(1, most + 1)):
        chosen = [(e, order[:count]) for e, order in zip(examples, ranked[rare], strict=True)]
        answers = {e.id: _new_name(e, sentences) for e, sentences in chosen}
        facts = {e.id: [(s.title, s.number) for s in sentences] for e, sentences in chosen}
        rows.append({"rare": rare, "sentences": count} | score_hotpot(examples, answers, facts))
    return rows


def shortened(example: Example, distractors: int, draw: random.Random) -> Example:
    """The example with its supporting paragraphs and only some of the others."""
    paragraphs = [list(group) for _, group in groupby(example.sentences, lambda s: s.title)]
    needed = {title for title, _ in example.facts}
    others = [p[0].title for p in paragraphs if p[0].title not in needed]
    kept = needed | set(draw.sample(others, min(distractors, len(others))))
    passage = ""
    sentences: list[Sentence] = []
    answers = [replace(gold, start=None) for gold in example.answers]
    for paragraph in paragraphs:
        if paragraph[0].title in kept:
            start, end = paragraph[0].start, paragraph[-1].end
            shift = len(passage) - start
            passage += example.passage[start:end] + "\n"
            sentences += [replace(s, start=s.start + shift, end=s.end + shift) for s in paragraph]
            for place, gold in enumerate(example.answers):
                if gold.start is not None and start <= gold.start < end:
                    answers[place] = replace(gold, start=gold.start + shift)
    return replace(
        example,
        passage=passage[:-1],
        sentences=tuple(sentences),
        answers=tuple(answers),
    )


HELD_OUT, DISTRACTORS = 0.08, 2
BRISK = OptimizerConfig("muon", 1e-3, (0.9, 0.98), warmup_steps=20, decay=True)
PILOTS = [
    (GENTLE, 1.0),
    (BRISK, 1.0),
    (BRISK, 10.0),
]  # An optimizer and a weight for the facts' loss.


def _continued(start: Run, **changes: Any) -> Recipe:
    """The recipe of `start` with the head, for one epoch on the questions and passages as they are."""
    plain = restore_recipe(start.record()["recipe"]).but(
        epochs=1,
        evidence=True,
        augmentation=AugmentationConfig(),
        crops=(),
        crop_shares=(),
        unrelated=0.0,
    )
    return plain.but(**changes)


def _sample(examples: Sequence[Example], count: int) -> list[Example]:
    return random.Random(0).sample(examples, min(count, len(examples)))


def _short(examples: Sequence[Example]) -> list[Example]:
    draw = random.Random(0)
    return [shortened(example, DISTRACTORS, draw) for example in examples]


def _reweighted(weight: float, logits: Logits, batch: Batch) -> torch.Tensor:
    """What `evidence_loss` lacks for the facts to have this weight."""
    return (weight - FACT_WEIGHT) * fact_loss(logits, batch)


def pilots(start: Run, examples: Sequence[Example], questions: int = 640) -> list[Figures]:
    """Try each of `PILOTS` on a few shortened training questions, and score it on held-out ones."""
    train, held = hold_out(examples, HELD_OUT)
    train = _sample(train, questions)
    corpus = build_corpus("pilot", _short(train), _short(held), vectors=start.lexicon())
    rows = []
    for optimizer, weight in PILOTS:
        trainer = launch.recipe_trainer(
            _continued(start, optimizer=optimizer, batch_size=8), corpus, start=start
        )
        trainer.step.extra_losses = [
            *trainer.step.extra_losses,
            partial(_reweighted, weight),
        ]
        settings = {
            "optimizer": optimizer.name,
            "rate": optimizer.learning_rate,
            "fact_weight": weight,
        }
        rows.append(settings | trainer.fit(progress=False).history.best)
    return rows


def _train(start: Run, recipe: Recipe, corpus: Corpus, out: Path, frozen: bool = False) -> Run:
    """`launch.train`; with `frozen`, only the recipe's new layers learn."""
    with launch.claimed_run(out / recipe.name, recipe, corpus, 0, start) as run:
        if run.record()["finished"]:
            return run
        trainer = launch.recipe_trainer(recipe, corpus, 0, run, start)
        for name, weight in trainer.step.model.named_parameters():
            weight.requires_grad_(
                not frozen or name.startswith(recipe.training.optimizer.new_layers)
            )
        trainer.fit(progress=False)
    return run


def train_hotpot(start: Run, examples: Sequence[Example], out: Path, whole: int = 600) -> Figures:
    """Continue `start` into `out/short` and that into `out/whole`, on all but the held-out examples."""
    train, held = hold_out(examples, HELD_OUT)
    first = with_new_head(_continued(start, optimizer=GENTLE, batch_size=16))
    second = first.but(learning_rate=GENTLE.learning_rate / 2, new_learning_rate=3e-3)
    stages = {"short": (_short(train), first), "whole": (_sample(train, whole), second)}
    figures = {}
    for name, (chosen, recipe) in stages.items():
        began = time.process_time()
        corpus = build_corpus("hotpot", chosen, held, vectors=start.lexicon())
        start = _train(start, recipe.but(name=name), corpus, out)
        record, lengths = (
            start.record(),
            np.diff(corpus.train.bounds[: corpus.train.passages + 1]),
        )
        peak = peak_memory().get("peak_mib")
        figures[name] = {
            "starting_weights": record["starting_weights"],
            "device": record["device"],
            "optimizer": asdict(recipe.training.optimizer),
            "held_out_questions": len(held),
            "mean_tokens": float(lengths.mean()),
            "most_tokens": int(lengths.max()),
            "cpu_minutes": (time.process_time() - began) / 60,
            "peak_megabytes": peak and peak * 2**20 / 1e6,
        } | record["best"]
    return figures


def hotpot_figures(
    examples: Sequence[Example],
    answers: Mapping[str, str],
    facts: Mapping[str, Sequence[tuple[str, int]]],
) -> Figures:
    """A model's scores beside the baseline's, with the interval of its lead on facts.

    The baseline gets whichever of its forms does best on these questions, which can only flatter it.
    """
    baselines = overlap_scores(examples)
    best = max(baselines, key=lambda row: row["sp_f1"])
    theirs = {
        e.id: [(s.title, s.number) for s in ranked_sentences(e, best["rare"])[: best["sentences"]]]
        for e in examples
    }
    before, after = (
        [score_hotpot([e], answers, chosen)["sp_f1"] for e in examples]
        for chosen in (theirs, facts)
    )
    polar = [e for e in examples if e.answers[0].text.lower() in ("yes", "no")]
    return {
        "questions": len(examples),
        "model": score_hotpot(examples, answers, facts),
        "baseline": best,
        "baselines": baselines,
        "lead_on_facts": paired_interval(before, after, [e.passage for e in examples])._asdict(),
        "yes_or_no": {
            "questions": len(polar),
            "recognised": sum(answers[e.id] in ("yes", "no") for e in polar),
            "right": sum(answers[e.id] == e.answers[0].text.lower() for e in polar),
        },
    }


def top_sentence_hits(logits: Logits, batch: Batch) -> torch.Tensor:
    """For each row, whether its likeliest sentence is a supporting fact."""
    top = sentence_probabilities(logits, batch).argmax(dim=1, keepdim=True)
    return (batch.facts & (batch.sentences == top)).any(dim=1)


def _dev_pass(run: Run, dev: Sequence[Example]) -> tuple[dict[str, str], Figures]:
    """The answers, and how often each rule's top sentence holds the gold one, in windows that hold it."""
    reader = Reader.load(run.folder)
    hits: dict[str, list[float]] = {"start": [], "head": []}
    passages: list[tuple[int, ...]] = []

    def note(_: nn.Module, inputs: tuple[Batch], logits: Logits) -> None:
        (batch,) = inputs
        held = batch.answer[:, 0] > 0
        passages.extend(tuple(filter(None, row)) for row in batch.passage[held].tolist())
        for rule, seen in ("start", logits._replace(facts=None)), ("head", logits):
            hits[rule] += (100.0 * top_sentence_hits(seen, batch)[held]).tolist()

    reader.model.register_forward_hook(note)
    device = next(reader.model.parameters()).device
    batcher = Batcher(prepare(dev), reader.lexicon, device, reader.window)
    predictions = predict(reader.model, batcher, longest=reader.longest_answer)
    figures: Figures = {
        "windows": len(passages),
        "top_by_start": float(np.mean(hits["start"])),
    }
    if run.record()["recipe"]["evidence"]:
        figures["top_by_head"] = float(np.mean(hits["head"]))
        figures["top_gain"] = paired_interval(hits["start"], hits["head"], passages)._asdict()
    return predictions.texts([example.passage for example in dev]), figures


ARMS = ("without", "with", "frozen")
# SQuAD has no yes or no, so only the sentence scorer has anything new to learn.
SLOW = replace(GENTLE, learning_rate=1e-4, new_layers=SCORER, new_learning_rate=3e-3)


def squad_figures(
    start: Run,
    train: Sequence[Example],
    dev: Sequence[Example],
    before: Mapping[str, str],
    out: Path,
    questions: int = 3200,
) -> Figures:
    """Continue `start`, whose dev answers are `before`, into `out/ARM` for each of `ARMS`, and compare them."""
    # The trainer wants dev questions, but with one evaluation it has nothing to choose.
    corpus = build_corpus(
        "squad sample", _sample(train, questions), dev[:200], vectors=start.lexicon()
    )
    own = restore_recipe(start.record()["recipe"])
    scores = {"start": question_scores(dev, before)}
    arms: dict[str, Figures] = {"start": {}}
    for name in ARMS:
        recipe = _continued(
            start,
            name=name,
            batch_size=16,
            augmentation=own.augmentation,
            unrelated=own.training.unrelated,
            optimizer=SLOW,
            evidence=name != "without",
        )
        run = _train(start, recipe, corpus, out, frozen=name == "frozen")
        answers, arms[name] = _dev_pass(run, dev)
        arms[name]["changed_answers"] = sum(answers[e.id] != before[e.id] for e in dev)
        scores[name] = question_scores(dev, answers)
    for name, each in scores.items():
        arms[name] |= {"em": float(each.em.mean()), "f1": float(each.f1.mean())}
    pairs = [("with", "without"), *((name, "start") for name in ARMS)]
    return {
        "starting_weights": run.record()["starting_weights"],
        "device": run.record()["device"],
        "training_questions": len(corpus.train),
        "questions": len(dev),
        "arms": arms,
        "f1_differences": {
            f"{new} - {old}": scores[new].gain_over(scores[old])._asdict() for new, old in pairs
        },
    }


def main(part: str, force: bool = False) -> None:
    """Measure and record one part: pilots, hotpot-training, hotpot-dev (after that) or squad."""
    shipped, hotpot_runs = open_run(), Path("runs/hotpot")
    figures: Figures | list[Figures]
    if part == "pilots":
        figures = pilots(shipped, load_examples("hotpot-train"))
    elif part == "hotpot-training":
        figures = train_hotpot(shipped, load_examples("hotpot-train"), hotpot_runs)
    elif part == "hotpot-dev":
        dev = load_examples("hotpot-dev")
        predicted = Reader.load(hotpot_runs / "whole").predict(dev)
        figures = hotpot_figures(dev, predicted["answer"], predicted["sp"])
    elif part == "squad":
        train, dev = load_examples("squad-train"), load_examples("squad-dev")
        figures = squad_figures(shipped, train, dev, Reader.load().predict(dev), Path("runs/facts"))
    else:
        raise typer.BadParameter("Choose pilots, hotpot-training, hotpot-dev or squad.")
    save_figures(part, figures, force=force)


if __name__ == "__main__":
    typer.run(main)
