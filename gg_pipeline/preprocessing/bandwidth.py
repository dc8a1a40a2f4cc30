"""Smooth every input to one bandwidth, and estimate the noise that limits an input.

Bandwidth is expressed as the variance, in s², of the smoothing kernel applied to the true motion.
Variances add, so each input is smoothed by the difference to `TARGET_SMOOTHING_S2`.
"""

from math import comb

import numpy as np

from gg_pipeline.preprocessing.series import (
    BLOCK_SIZE,
    BlockRanges,
    Floats,
    count_per_block,
    divide_or_zero,
    split_blocks,
)

TARGET_SMOOTHING_S2 = 0.5
"""The kernel (¼, ½, ¼): the least that a central difference of resampled speeds can match."""

_MEDIAN_OF_UNIT_NOISE = 0.6745
_MAX_PASS_S2 = 0.5
_DENOISING_GRID_S2 = np.append(0, np.geomspace(0.01, 12, 60))
_DECAY_STEP = 0.25
_TOLERATED_NOISE_G = 0.042
_HALF_LOSS_S2 = 1.5
_NEGLIGIBLE_NOISE_G = 0.004


def smooth_series(values: Floats, smoothing_s2: Floats | float) -> Floats:
    """Smooth `values` by a kernel of variance `smoothing_s2`; a negative variance sharpens.

    The variance may differ by slot. Smoothing is by diffusion steps, which do not cross a NaN.
    """
    result = values.copy()
    remaining = np.broadcast_to(np.asarray(smoothing_s2, np.float32), values.shape)[..., :-1]
    missing = np.isnan(values)
    touches_nan = missing[..., 1:] | missing[..., :-1]
    for applied_s2 in np.arange(0, max(remaining.max(), 1e-9), _MAX_PASS_S2).tolist():
        flux = result[..., 1:] - result[..., :-1]
        flux *= np.clip(remaining - applied_s2, 0 if applied_s2 else -_MAX_PASS_S2, _MAX_PASS_S2)
        flux *= 0.5
        np.copyto(flux, 0, where=touches_nan)
        result[..., :-1] += flux
        result[..., 1:] -= flux
    return result


def estimate_white_noise(
    values: Floats, stretches: BlockRanges, order: int, stride: int = 1
) -> Floats:
    """Estimate each block's noise deviation from the median absolute difference of `order`.

    Driving contributes to a third or fourth difference only briefly, which the median ignores.
    Exact zeros are standstills and are excluded. A block with too few differences gets the mean
    of its stretch.
    """
    absolute_difference = np.full_like(values, np.nan)
    difference = values
    for _ in range(order):
        difference = difference[..., stride:] - difference[..., :-stride]
    np.abs(difference, out=absolute_difference[..., : -order * stride])
    np.copyto(absolute_difference, np.nan, where=values == 0)
    count = count_per_block(~np.isnan(absolute_difference))
    ordered = np.sort(split_blocks(absolute_difference))
    ranks = np.stack([count // 2, count * 15 // 16], axis=-1)
    gain = _MEDIAN_OF_UNIT_NOISE * comb(2 * order, order) ** 0.5
    median, high = np.moveaxis(np.take_along_axis(ordered, ranks, axis=-1), -1, 0) / gain
    has_enough = count >= BLOCK_SIZE // 4
    noise = np.where(has_enough, median, 0)
    # A noisy interval, such as an urban canyon, extends into blocks whose median does not show it.
    neighbour_noise = np.fmin(stretches.get_neighbour_maximum(noise), high)
    stretch_mean = divide_or_zero(stretches.sum_blocks(noise), stretches.sum_blocks(has_enough))
    return np.where(
        has_enough,
        np.where(neighbour_noise > 4 * noise, neighbour_noise, noise),
        stretches.broadcast_to_blocks(stretch_mean),
    )


def compute_smoothing_variance(noise_g: Floats, decay: Floats | float) -> tuple[Floats, Floats]:
    """Return the denoising kernel variance in s², and the residual noise in g.

    Noise moves samples out of the safe area and smoothing moves them in, so the kernel widens
    until the signal variance that it removes offsets the noise variance. `noise_g` is the noise at
    the target bandwidth; its variance falls with the kernel variance to the power of `decay`.
    """
    # The balance is tabulated for a few decays, since a search per block would cost more.
    row = np.rint(np.broadcast_to(decay, noise_g.shape) / _DECAY_STEP)
    lost_g2 = _TOLERATED_NOISE_G**2 * _DENOISING_GRID_S2 / (_DENOISING_GRID_S2 + _HALF_LOSS_S2)
    denoising_s2 = np.zeros(noise_g.shape)
    for index in np.unique(row):
        gain = (1 + _DENOISING_GRID_S2 / TARGET_SMOOTHING_S2) ** (index * _DECAY_STEP)
        offset_g = np.sqrt((_NEGLIGIBLE_NOISE_G**2 + lost_g2) * gain)
        denoising_s2[row == index] = np.interp(noise_g[row == index], offset_g, _DENOISING_GRID_S2)
    return denoising_s2, noise_g * (1 + denoising_s2 / TARGET_SMOOTHING_S2) ** (-decay / 2)


def shrink_insignificant(estimate: Floats, error: Floats) -> Floats:
    """Shrink `estimate` towards zero where it is within about 2.5 times `error` of zero."""
    evidence = np.square(np.square(estimate))
    return estimate * divide_or_zero(evidence, evidence + np.square(np.square(2.5 * error)))
