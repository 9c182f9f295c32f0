import numpy as np
import pytest

from metrics.arrays import numbered


@pytest.mark.parametrize("keys", [[3, 0, 3, 7, 1], [[2, 2], [5, 0]], [4, -1, 4], [10**12, 3], [0], []])
def test_small_numbers_are_numbered_as_sorting_would_number_them(keys):
    keys = np.array(keys, dtype=np.int64)
    assert [part.tolist() for part in numbered(keys)] == [
        part.tolist() for part in np.unique(keys, return_inverse=True)
    ]
