"""The manual's page on your own model runs as it is written."""

import re
import sys
from unittest.mock import MagicMock

from conftest import ROOT


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def test_from_a_new_layer_to_a_verdict_takes_under_30_lines():
    example = examples("docs/own-model.md")[0]
    assert all(part in example for part in ("(AttentionFlow)", "train_all(", "compare("))
    assert len(example.splitlines()) < 30


def test_the_examples_run_in_order(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    board = MagicMock()
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", board)
    names = {"__name__": "__main__"}
    for example in [examples("docs/usage.md")[0], *examples("docs/own-model.md")]:
        exec(example, names)
    assert names["logits"].start.shape == (1, 8)
    assert type(names["reader"].model.flow) is names["GatedFlow"]
    assert all(run.record()["finished"] for run in names["runs"])
    said = capsys.readouterr().out
    assert re.search(
        r"gated is (better than|worse than|within noise of) baseline: .*95% interval", said
    )
    assert "variation between seeds" in said
    scalars = board.SummaryWriter().__enter__().add_scalar.call_args_list
    assert {"loss", "learning_rate", "dev_f1"} <= {call.args[0] for call in scalars}
