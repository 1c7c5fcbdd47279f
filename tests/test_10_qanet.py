"""What the layers of lesson 10 must do beyond what the lesson shows."""

import pytest

from qa_lessons.models.qanet import MultiHeadAttention, SeparableConvolution


@pytest.mark.parametrize(("layer", "size"), [(MultiHeadAttention, 3), (SeparableConvolution, 4)])
def test_a_size_that_cannot_work_is_refused_with_advice(layer, size):
    with pytest.raises(ValueError, match="(?i)choose"):
        layer(16, size)
