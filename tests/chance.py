"""Seeds the product's random draws in this process, so that a test which passes once passes every time."""

import random
from contextlib import contextmanager
from unittest.mock import patch

_seed_generator = random.Random.seed


@contextmanager
def seeded_chance(seed):
    """Covers `secrets`, SystemRandom, the functions of `random`, and any generator that is made without a seed."""
    chance, state_before = random.Random(seed), random.getstate()

    def seed_by_chance(generator, a=None, version=2):
        _seed_generator(generator, chance.getrandbits(64) if a is None else a, version)

    random.seed(seed)
    try:
        with patch.object(random, "_urandom", chance.randbytes), patch.object(random.Random, "seed", seed_by_chance):
            yield
    finally:
        random.setstate(state_before)
