"""What the schedule and Muon of lesson 12 must do beyond what the lesson shows."""

from copy import deepcopy

import hypothesis
import pytest
import torch
from hypothesis import strategies as st
from torch.testing import assert_close

from qa_lessons.errors import InputError
from qa_lessons.training.optimizers import Muon, OptimizerConfig, orthogonalize, rate_factor


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_schedule_at_known_steps():
    linear, log = OptimizerConfig(warmup_steps=100), OptimizerConfig(warmup_steps=99, warmup="log")
    assert [rate_factor(linear, step, 1000) for step in (1, 50, 100, 1000)] == [0.01, 0.5, 1, 1]
    assert rate_factor(log, 9, 1000) == pytest.approx(0.5)
    assert rate_factor(OptimizerConfig(decay=True), 1000, 1000) == pytest.approx(0.02)


def test_a_short_run_warms_up_for_a_fifth_of_its_steps():
    assert rate_factor(OptimizerConfig(warmup_steps=100), 10, 100) == 0.5


def test_an_unknown_warm_up_is_refused():
    with pytest.raises(InputError, match="choose linear or log"):
        OptimizerConfig(warmup="logarithmic")


@hypothesis.settings(derandomize=True, database=None, deadline=None, max_examples=60)
@hypothesis.given(
    st.integers(1, 300), st.integers(0, 100), st.sampled_from(["linear", "log"]), st.booleans()
)
def test_a_schedule_rises_then_falls_and_wastes_no_step(steps, warmup_steps, warmup, decay):
    config = OptimizerConfig(warmup_steps=warmup_steps, warmup=warmup, decay=decay)
    factors = [rate_factor(config, step, steps) for step in range(1, steps + 1)]
    peak = factors.index(max(factors))
    assert all(0 < factor <= 1 for factor in factors)
    assert factors[:peak] == sorted(factors[:peak])
    assert factors[peak:] == sorted(factors[peak:], reverse=True)
    assert decay or factors[-1] == 1


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)], ids=str)
def test_each_matrix_of_a_stack_is_treated_on_its_own(shape):
    stack = torch.randn(3, *shape) * torch.tensor([1e-3, 1e3, 0])[:, None, None]
    together = orthogonalize(stack)
    assert_close(together[:1], orthogonalize(stack[:1]), atol=1e-4, rtol=0)
    assert (torch.linalg.svdvals(together[:2]) - 1).abs().max() < 0.35
    assert not together[2].any()


def test_muon_follows_torchs_on_matrices_of_several_shapes():
    start = [torch.randn(shape) for shape in [(16, 48), (48, 16), (16, 48)]]
    ours, theirs = deepcopy(start), deepcopy(start)
    pair = [
        Muon(ours, 0.02, weight_decay=0.1),
        torch.optim.Muon(theirs, 0.02, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(5):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = other.grad = torch.randn_like(mine)
        for optimizer in pair:
            optimizer.step()
        for mine, other, origin in zip(ours, theirs, start, strict=True):
            # torch's works in bfloat16.
            assert (mine - other).norm() < 0.03 * (other - origin).norm()


def test_muon_takes_a_closure_and_a_learning_rate_in_a_tensor():
    start = torch.randn(16, 48)

    def stepped(learning_rate):
        matrix = start.clone().requires_grad_()

        def closure():
            (loss := matrix.square().sum()).backward()
            return loss

        assert Muon([matrix], learning_rate).step(closure) > matrix.square().sum()
        return matrix

    assert_close(stepped(torch.tensor(0.02)), stepped(0.02))
