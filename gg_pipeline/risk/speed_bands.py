"""Speed bands of 10 km/h."""

import numpy as np

from gg_pipeline.risk.base import Float32s, Integers

BAND_WIDTH_KMH = 10
BAND_COUNT = 20


def compute_band_indices(speed_mps: Float32s) -> Integers:
    """Return each speed's band. The last is open-ended, and NaN gives `BAND_COUNT`."""
    # The offset keeps exactly 50 km/h, after rounding to m/s, out of the band below.
    position = speed_mps * np.float32(3.6 / BAND_WIDTH_KMH) + np.float32(1e-4)
    return np.asarray(np.fmin(np.clip(position, 0, BAND_COUNT - 1), BAND_COUNT), np.int64)
