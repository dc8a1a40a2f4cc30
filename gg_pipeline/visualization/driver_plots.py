"""Plots of one driver's results (Zhu et al., Figs. 9, 11, 12, 14 and 16), and the score's trend."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from gg_pipeline.risk import rank_drivers
from gg_pipeline.visualization.axes import draw_placeholder, ensure_axes, format_score_axis
from gg_pipeline.visualization.results import Results, select_rows
from gg_pipeline.visualization.theme import (
    AMBER,
    BLUE,
    LIGHT_BLUE,
    MUTED,
    PALE_BLUE,
    PATTERN_STYLES,
    RED,
    TEXT,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_INTERVAL_BAR_COUNT = 40
_MAX_DRIVER_BAR_COUNT = 30
_HALF_HOURS = np.arange(48) / 2
_SPREAD_LABELS = {"scattered": "anywhere, like a habit", "concentrated": "in certain places"}


def plot_risk_components(
    assessment: Results, driver_id: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot each pattern's share of a driver's risk index (Figs. 11 and 12).

    Args:
        assessment: The result of `gg_pipeline.assess`.
        driver_id: The driver. None plots a stacked bar for each of up to 30 drivers.
        ax: The Axes to draw on and return. None creates a figure.
    """
    components = select_rows(assessment, "risk_components", driver_id)
    ax = ensure_axes(ax)
    if components.empty:
        return draw_placeholder(ax, "No risky samples")
    if driver_id is None:
        return _draw_stacked_components(ax, sample_evenly(compute_component_shares(assessment)))
    spreads = select_rows(assessment, "pattern_spread", driver_id).set_index("pattern")["spread"]
    components = components.sort_values("contribution", ascending=False)
    shares, patterns = components["contribution"].to_numpy(), components["pattern"].tolist()
    colours = [PATTERN_STYLES[pattern].colour for pattern in patterns]
    ax.barh(np.arange(len(shares)) + 0.55, shares, height=0.26, color=colours)
    for index, (pattern, share) in enumerate(zip(patterns, shares, strict=True)):
        ax.text(0, index + 0.3, f"{PATTERN_STYLES[pattern].name}: {share:.0%}")
        if spread := _SPREAD_LABELS.get(spreads.get(pattern, "")):
            ax.text(shares[0], index + 0.3, spread, ha="right", color=MUTED, size="small")
    ax.set(xlim=(0, shares[0]), ylim=(len(shares) - 0.2, -0.1))
    ax.set_axis_off()
    return ax


def compute_component_shares(assessment: Results) -> pd.DataFrame:
    """Return a column per pattern and a row per `driver_id`, by rank, the unscored last."""
    components = assessment["risk_components"]
    shares = components.pivot(index="driver_id", columns="pattern", values="contribution")
    ranks = rank_drivers(assessment["scores"]).set_index("driver_id")["rank"]
    order = ranks.reindex(shares.index).sort_values(kind="stable").index
    return shares.reindex(index=order, columns=list(PATTERN_STYLES)).fillna(0)


def sample_evenly(rows: pd.DataFrame) -> pd.DataFrame:
    """Return up to 30 evenly spaced rows, the first and the last included."""
    row_count = min(len(rows), _MAX_DRIVER_BAR_COUNT)
    return rows.iloc[np.linspace(0, len(rows) - 1, row_count).round().astype(int)]


def _draw_stacked_components(ax: Axes, shares: pd.DataFrame) -> Axes:
    indices, offsets = np.arange(len(shares)), shares.cumsum(axis=1) - shares
    for pattern, style in PATTERN_STYLES.items():
        ax.barh(
            indices, shares[pattern], left=offsets[pattern], color=style.colour, label=style.name
        )
    ax.set_yticks(indices, shares.index, parse_math=False)
    ax.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5), xlabel="Share of the risk index")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return ax


def plot_bic_curve(
    assessment: Results, driver_id: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the BIC by component count, scaled to 0–1 (Fig. 9).

    A cross marks the knee, and a large dot the chosen count.

    Args:
        assessment: The result of `gg_pipeline.assess`.
        driver_id: The driver. None plots a curve for every driver.
        ax: The Axes to draw on and return. None creates a figure.
    """
    curves = select_rows(assessment, "bic_curves", driver_id)
    ax = ensure_axes(ax)
    if curves.empty:
        return draw_placeholder(ax, "No risky samples")
    for _, curve in curves.groupby("driver_id"):
        counts, bic = curve[["components", "bic"]].to_numpy(float).T
        scaled = (bic - bic.min()) / (np.ptp(bic) or 1)
        is_knee, is_chosen = curve[["knee", "chosen"]].to_numpy(bool).T
        ax.plot(counts, scaled, color=BLUE, marker=".")
        ax.plot(counts[is_chosen], scaled[is_chosen], "o", color=AMBER, markersize=10)
        ax.plot(counts[is_knee], scaled[is_knee], "x", color=TEXT, markersize=7)
    ax.set(xlabel="Number of clusters", ylabel="BIC (0 lowest, 1 highest)", yticks=[0, 0.5, 1])
    ax.locator_params("x", integer=True)
    return ax


def plot_time_of_day(
    assessment: Results, driver_id: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a histogram of local time for each pattern, intersections darker (Figs. 14 and 16).

    Each histogram is scaled to its own peak.

    Args:
        assessment: The result of `gg_pipeline.assess`.
        driver_id: The driver. None pools the fleet's risky seconds.
        ax: The Axes to draw on and return. None creates a figure.
    """
    from matplotlib.collections import PolyCollection

    rows = select_rows(assessment, "time_of_day", driver_id)
    ax = ensure_axes(ax)
    if rows.empty:
        return draw_placeholder(ax, "No risky samples with a time of day")
    pattern_index, patterns = pd.factorize(rows["pattern"])
    bins = pattern_index, (2 * rows["local_hour"]).to_numpy(int)
    total_s, intersection_s = np.zeros((2, len(patterns), len(_HALF_HOURS)))
    np.add.at(total_s, bins, rows["samples"])
    at_intersections = rows["samples"] * rows["intersection_share"] / rows["share"]
    np.add.at(intersection_s, bins, at_intersections.fillna(0))
    order = np.argsort(-total_s.sum(axis=1), kind="stable")
    hours = np.repeat(np.append(_HALF_HOURS, 24), 2)
    for seconds, colour in ((total_s, LIGHT_BLUE), (intersection_s, BLUE)):
        heights = 0.56 * (seconds / total_s.max(axis=1, keepdims=True))[order]
        steps = np.pad(np.repeat(heights, 2, axis=1), ((0, 0), (1, 1)))
        outlines = [np.column_stack([hours, row + 1 - step]) for row, step in enumerate(steps)]
        ax.add_collection(PolyCollection(outlines, color=colour, linewidths=0.4), autolim=False)
    for row, index in enumerate(order):
        ax.text(0.1, row + 0.36, PATTERN_STYLES[patterns[index]].name, size="small")
        if share := intersection_s[index].sum() / total_s[index].sum():
            label = f"{share:.0%} at intersections"
            ax.text(23.9, row + 0.36, label, ha="right", color=MUTED, size="small")
    ax.set(xlim=(0, 24), ylim=(len(patterns), 0), yticks=[])
    ax.set_xticks(range(0, 25, 6), [f"{hour:02}:00" for hour in range(0, 25, 6)])
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.grid(visible=False)
    return ax


def plot_score_trend(
    assessment: Results,
    driver_id: str | None = None,
    ax: Axes | None = None,
    *,
    period: Literal["month", "week"] = "month",
) -> Axes:
    """Plot the score of each period with its 90% interval.

    Triangles mark the weeks that differ from the earlier ones beyond noise.

    Args:
        assessment: The result of `gg_pipeline.assess`.
        driver_id: The driver. None plots the median and the quartiles of the drivers' scores.
        ax: The Axes to draw on and return. None creates a figure.
        period: `month` reads `period_scores`, and `week` reads `score_trends`.
    """
    table_name = {"month": "period_scores", "week": "score_trends"}[period]
    rows = select_rows(assessment, table_name, driver_id).dropna(subset="score")
    ax = ensure_axes(ax)
    if rows.empty:
        return draw_placeholder(ax, "No scores")
    if driver_id is None:
        quartiles = rows.groupby(period)["score"].describe()[["50%", "25%", "75%"]]
        rows = quartiles.set_axis(["score", "score_low", "score_high"], axis=1).reset_index()
    unit, days_per_unit = {"month": ("M", 1), "week": ("D", 7)}[period]
    starts = np.array(rows[period].tolist(), f"datetime64[{unit}]")
    offsets = (starts - starts[0]).astype(int) / days_per_unit
    score, low, high = rows[["score", "score_low", "score_high"]].to_numpy(float).T
    if offsets[-1] > _MAX_INTERVAL_BAR_COUNT:
        ax.fill_between(offsets, low, high, color=PALE_BLUE, linewidth=0)
    else:
        ax.vlines(offsets, low, high, color=PALE_BLUE, linewidth=min(14, 150 / (offsets[-1] + 1)))
    ax.plot(offsets, score, color=BLUE, marker="o", markersize=5 if len(score) < 20 else 2)
    if "change" in rows:
        for change, marker, colour in (("worse", "v", RED), ("better", "^", TEXT)):
            is_flagged = (rows["change"] == change).to_numpy()
            ax.plot(offsets[is_flagged], score[is_flagged], marker, color=colour, markersize=8)
    ticks = np.arange(0, offsets[-1] + 1, offsets[-1] // 6 + 1).astype(int)
    label_format = "{0:%b}\n{0:%Y}" if period == "month" else "{0.day}\n{0:%b}"
    labels = [label_format.format(start) for start in (starts[0] + ticks * days_per_unit).tolist()]
    ax.set_xticks(ticks, labels, linespacing=1.3)
    ax.set_xlim(-0.5 - 0.02 * offsets[-1], 1.02 * offsets[-1] + 0.5)
    format_score_axis(ax)
    return ax
