import numpy as np
import pytest

import bitnear

VECTORS, LABELS = np.eye(4, dtype=bool), [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("analysis", "arguments"),
    [
        ("cluster", ["butina", 0.5]),
        ("diverse", [2]),
        ("classify", [LABELS, VECTORS]),
        ("evaluate", [LABELS, VECTORS, LABELS]),
        ("features", [LABELS]),
        ("entropy", []),
    ],
)
def test_an_array_in_place_of_an_index_is_named(analysis, arguments):
    with pytest.raises(bitnear.InvalidInput, match="an Index"):
        getattr(bitnear, analysis)(VECTORS, *arguments)
