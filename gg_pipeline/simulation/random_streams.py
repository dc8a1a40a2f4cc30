"""Independent, seeded random number generators."""

import hashlib

import numpy as np


def create_generator(*key: str | int) -> np.random.Generator:
    """Create a generator seeded by `key` alone, so that streams are independent."""
    digest = hashlib.sha256("/".join(map(str, key)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))
