"""What the activations of lesson 11 must do beyond what the lesson shows."""

import pytest
import torch
from torch.testing import assert_close

from qa_lessons.layers.activations import ACTIVATIONS

VALUES = torch.linspace(-4, 4, 9)


def test_the_learnt_swish_starts_as_the_plain_one():
    assert_close(ACTIVATIONS["learnt-swish"]()(VALUES), ACTIVATIONS["swish"]()(VALUES))


def test_each_learnt_swish_has_a_beta_of_its_own():
    used, unused = ACTIVATIONS["learnt-swish"](), ACTIVATIONS["learnt-swish"]()
    used(VALUES).sum().backward()
    assert_close(used.beta.grad, (VALUES**2 * VALUES.sigmoid() * (-VALUES).sigmoid()).sum())
    assert unused.beta.grad is None


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_keeps_its_type_and_stays_finite(name, dtype):
    values = torch.tensor([-1e4, 0, 1e4], dtype=dtype, requires_grad=True)
    outputs = ACTIVATIONS[name]()(values)
    outputs.sum().backward()
    assert outputs.dtype == dtype and outputs[1] == 0
    assert outputs.isfinite().all() and values.grad.isfinite().all()
