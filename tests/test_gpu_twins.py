"""The GPU's twins give the outputs and gradients of the lessons' plain layers.

On a card they run in bfloat16. Elsewhere one test runs this file again in Triton's interpreter,
which has to be chosen before Triton is imported, and computes in float32.
"""

import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from qa_lessons.devices import training_dtype
from qa_lessons.layers.embedding import CharacterCNN, EmbeddingConfig
from qa_lessons.models.gpu_twins import TWINS
from qa_lessons.models.qanet import (
    FeedForward,
    MultiHeadAttention,
    Residual,
    SeparableConvolution,
)
from qa_lessons.training.precision import lent, twins_of

pytest.importorskip("triton")

INTERPRETED = "TRITON_INTERPRET" in os.environ
ON_CARD = torch.cuda.is_available() and training_dtype(torch.device("cuda"), 0) == torch.bfloat16
DEVICE, LIMIT = ("cuda", 0.02) if ON_CARD and not INTERPRETED else ("cpu", 1e-4)

if not INTERPRETED and not ON_CARD:

    def test_in_the_interpreter():
        command = [sys.executable, "-m", "pytest", "-q", __file__]
        settings = os.environ | {"TRITON_INTERPRET": "1"}
        run = subprocess.run(command, env=settings, capture_output=True, text=True)
        assert run.returncode == 0 and "skipped" not in run.stdout, run.stdout


runnable = pytest.mark.skipif(not (INTERPRETED or ON_CARD), reason="runs in the interpreter")

# Sizes on, over and under a tile's, and odd ones.
LAYERS = {
    "odd heads": lambda: (MultiHeadAttention(14, 2), 14),
    "one wide head": lambda: (MultiHeadAttention(72, 1), 72),
    "convolution": lambda: (SeparableConvolution(40, 7, "swish"), 40),
    "learnt activation": lambda: (FeedForward(24, 70, "learnt-swish"), 24),
    "residual": lambda: (Residual(FeedForward(72, 24, "swish"), 72), 72),
}


def ragged(rows, tokens, width):
    """States with a value at padding too, for rows of every length from all to none."""
    mask = torch.arange(tokens) < torch.linspace(tokens, 0, rows).round()[:, None]
    return torch.randn(rows, tokens, width).to(DEVICE), mask.to(DEVICE)


def run(layer, *inputs):
    with torch.autocast("cuda", torch.bfloat16, DEVICE == "cuda"), lent(twins_of(layer, TWINS)):
        return layer(*inputs).float()


def results(call, layer, given, mask):
    """The output and all gradients, after two passes that add up."""
    given = given.clone().requires_grad_(given.is_floating_point())
    layer.zero_grad()
    for seed in range(2):
        out = call(layer, given, mask) * mask[..., None]
        direction = torch.randn(out.shape, generator=torch.Generator().manual_seed(seed))
        (out * direction.to(DEVICE)).sum().backward()
    return [out, *(part.grad for part in (given, *layer.parameters()) if part.requires_grad)]


def largest_error(layer, *inputs):
    found = results(run, layer.to(DEVICE), *inputs)
    wanted = results(nn.Module.__call__, layer, *inputs)
    errors = [(one - other).norm() / other.norm() for one, other in zip(found, wanted, strict=True)]
    return torch.stack(errors).max().item()


@runnable
@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("shape", [(3, 66), (2, 3)])
def test_outputs_and_gradients_match(name, shape):
    torch.manual_seed(0)
    layer, width = LAYERS[name]()
    for weight in layer.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    assert largest_error(layer, *ragged(*shape, width)) < LIMIT


# Rounding turns a few ReLUs on or off, and changes which of two close responses is the stronger.
@runnable
def test_a_relu_inside_the_linear_kernel_matches():
    torch.manual_seed(0)
    assert largest_error(FeedForward(40, 70), *ragged(4, 70, 40)) < 5 * LIMIT


@runnable
@pytest.mark.parametrize("config", [{"kernels": (5,)}, {"kernels": (5, 3), "batch_norm": True}])
def test_spelling_matches(config):
    torch.manual_seed(0)
    layer = CharacterCNN(EmbeddingConfig(character_dropout=0.0, **config), 24, "swish")
    # Short words, whose windows of padding tie.
    characters = torch.randint(1, 128, (90, 16)) * (torch.arange(16) < torch.randint(17, (90, 1)))
    counted = torch.arange(90, device=DEVICE) < 80
    assert largest_error(layer, characters.to(DEVICE), counted) < 10 * LIMIT


@runnable
def test_a_frozen_weight_gets_no_gradient():
    layer = Residual(SeparableConvolution(16, 3, "swish"), 16)
    layer.layer.requires_grad_(False)
    assert largest_error(layer, *ragged(3, 9, 16)) < LIMIT
    results(run, layer, *ragged(3, 9, 16))
    assert all(weight.grad is None for weight in layer.layer.parameters())


@runnable
def test_asking_for_the_gradient_of_states_adds_to_no_weight():
    layer = Residual(SeparableConvolution(16, 3), 16).to(DEVICE)
    states, mask = ragged(3, 9, 16)
    (found,) = torch.autograd.grad(run(layer, states.requires_grad_(), mask).square().sum(), states)
    assert found.any() and not any(weight.grad.any() for weight in layer.parameters())


class Same(nn.Module):
    def forward(self, states, mask):
        self.change = torch.ones_like(states, requires_grad=True)
        return self.change


@runnable
def test_a_residual_drops_values_and_skips_rows_fairly_and_alike_backward():
    layer = Residual(Same(), 20, dropout=0.5, skip=0.2).to(DEVICE)
    states, mask = ragged(300, 30, 20)
    outputs = []
    for seed in 0, 1, 0:
        torch.manual_seed(seed)
        outputs.append(run(layer, 0 * states, mask))
    first, other, again = outputs
    again.sum().backward()
    assert torch.equal(first, again) and torch.equal(layer.layer.change.grad, again)
    assert first.unique().tolist() == pytest.approx([0, 2.5])
    kept, other_kept = first.flatten(1).any(dim=1), other.flatten(1).any(dim=1)
    assert abs(kept.float().mean() - 0.8) < 0.07 and (kept != other_kept).any()
    gone, other_gone = (out[kept & other_kept] == 0 for out in (first, other))
    for neighbour in gone.roll(1, 0), gone.roll(1, 1), gone.roll(1, 2), other_gone:
        assert abs((gone & neighbour).float().mean() - 0.25) < 0.01
    assert (run(layer.eval(), 0 * states, mask) == 1).all()


@runnable
def test_a_changed_part_runs_as_written():
    class Doubled(nn.Linear):
        def forward(self, states):
            return 2 * super().forward(states)

    layer = Residual(SeparableConvolution(16, 3, "swish"), 16)
    layer.norm, layer.layer.pointwise = nn.Tanh(), Doubled(16, 16)
    assert largest_error(layer, *ragged(3, 9, 16)) < LIMIT


@runnable
def test_a_triton_that_cannot_load_leaves_the_work_to_torch(tmp_path):
    (tmp_path / "triton.py").write_text("raise ImportError('undefined symbol')")
    program = f"""
import sys
sys.path.insert(0, {str(tmp_path)!r})
import torch
from qa_lessons.layers.recurrent import _checked_kernels
from qa_lessons.training.precision import gpu_twins
card = torch.device("cuda")
assert gpu_twins(card) == {{}} and _checked_kernels("gru", 100, card, torch.bfloat16) is None
"""
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert run.stderr.count("Triton failed to load") == 1
