"""Short hashes that serve as data versions."""

import xxhash


def hash_values(*values: object) -> str:
    """Hash `values`, whose `repr` must show their whole content."""
    return xxhash.xxh3_64_hexdigest(repr(values).encode(errors="backslashreplace"))
