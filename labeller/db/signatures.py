"""A text's signature: the hashes of its short runs of bytes, whatever their case.

If one text holds another, its signature holds the other's. Signatures are stored, so a change to how they are made
needs a migration that deletes every `TextSegment`.
"""

import numpy as np
from numpy.typing import NDArray

HASH_BITS = 15
HASHES = 2**HASH_BITS
# For each length of run, longest first, its number of hashes. A short search has few runs to tell blocks apart by.
HASHES_OF_RUN = {6: 1, 4: 2, 3: 2, 2: 3, 1: 6}
FACTORS = np.array(
    [
        0x9E3779B97F4A7C15,
        0xBF58476D1CE4E5B9,
        0x94D049BB133111EB,
        0xFF51AFD7ED558CCD,
        0xC4CEB9FE1A85EC53,
        0xD6E8FEB86659FD93,
    ],
    dtype=np.uint64,
)
DOT_ABOVE = "\u0307"


def folded(text: str) -> bytes:
    """Letters that either database takes for one letter become the same bytes, wherever they stand."""
    if text.isascii():
        return text.encode().upper()
    # The Turkish İ folds to an i and a dot, and is matched by a bare i.
    return text.casefold().upper().replace(DOT_ABOVE, "").encode()


def signature(text: str, *, of_ids: bool = False) -> NDArray[np.intp]:
    """The hashes of the longest runs come first. Ids have hashes of their own, so that they can be searched alone."""
    data = folded(text)
    # At each place, the eight bytes that start there.
    windows = np.ndarray(len(data), ">u8", data + bytes(8), strides=(1,)).astype(np.uint64)
    hashes, runs, longer = [], windows[:0], 0
    for length, count in HASHES_OF_RUN.items():
        places = max(0, len(data) - length + 1)
        # A run is the start of a longer one, unless it lies at the very end. That leaves far fewer to sort.
        runs = _distinct(np.concatenate([runs, windows[longer:places]]) & np.uint64(2**64 - 2 ** (64 - 8 * length)))
        salted = runs >> np.uint64(64 - 8 * length) | np.uint64(of_ids << 56)
        hashes.append((salted[:, None] * FACTORS[:count] >> np.uint64(64 - HASH_BITS)).ravel())
        longer = places
    return np.concatenate(hashes).astype(np.intp)


def _distinct(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """`np.unique` takes several times as long."""
    values.sort()
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])
