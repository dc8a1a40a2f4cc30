"""Accuracy trials. `make validate` runs them all and checks `docs/validation.md`.

Each module `<topic>.py` defines `measure_<topic>()`, which is seeded and returns rows of
(figure, value, "real" or "simulated").
"""

import os
from pathlib import Path

REPOSITORY_DIRECTORY = Path(__file__).resolve().parents[2]


def get_real_data_directory() -> Path:
    """Return the directory of public recordings: `GG_REAL_DATA`, or `../shared/data`.

    Raises:
        FileNotFoundError: If that directory does not exist.
    """
    default_directory = REPOSITORY_DIRECTORY.parent / "shared" / "data"
    directory = Path(os.environ.get("GG_REAL_DATA", default_directory))
    if not directory.is_dir():
        raise FileNotFoundError(f"no real recordings at {directory}; set GG_REAL_DATA")
    return directory
