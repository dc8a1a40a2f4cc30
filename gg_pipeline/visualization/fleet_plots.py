"""Plots that compare a fleet's drivers (Zhu et al., Figs. 5, 6, 7 and 13), and the lift chart."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gg_pipeline.validation.crashes import count_crashes
from gg_pipeline.visualization.axes import (
    MAX_VECTOR_POINT_COUNT,
    draw_placeholder,
    ensure_axes,
    format_percent_tick,
    format_score_axis,
    get_scatter_style,
)
from gg_pipeline.visualization.results import Results
from gg_pipeline.visualization.theme import (
    BLUE,
    GREY,
    LEVEL_STYLES,
    LIGHT_BLUE,
    MUTED,
    PALE_BLUE,
    TEXT,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GOLDEN_RATIO = 0.618


def plot_silhouettes(assessment: Results, ax: Axes | None = None) -> Axes:
    """Plot the mean silhouette by group count, with the chosen count highlighted (Fig. 5).

    Args:
        assessment: The result of `gg_pipeline.assess`.
        ax: The Axes to draw on and return. None creates a figure.
    """
    ax, rows = ensure_axes(ax), assessment["group_silhouettes"]
    if rows.empty:
        return draw_placeholder(ax, "No groups were tried")
    colours = [BLUE if is_chosen else GREY for is_chosen in rows["chosen"]]
    bars = ax.bar(rows["groups"], rows["silhouette"], width=0.6, color=colours)
    ax.bar_label(bars, fmt="%.2f", padding=2, size="small")
    ax.set(xticks=rows["groups"], ylim=(0, 1.1), xlabel="Number of groups", ylabel="Silhouette")
    ax.grid(axis="x", visible=False)
    return ax


def plot_risk_groups(assessment: Results, ax: Axes | None = None) -> Axes:
    """Plot the scored drivers by risky share and instability index (Fig. 6).

    Args:
        assessment: The result of `gg_pipeline.assess`.
        ax: The Axes to draw on and return. None creates a figure.
    """
    ax = ensure_axes(ax)
    drivers = assessment["scores"][["driver_id", "risk_level"]].merge(assessment["driver_features"])
    if drivers.empty:
        return draw_placeholder(ax, "No scores")
    for level, style in LEVEL_STYLES.items():
        if len(members := drivers[drivers["risk_level"] == level]):
            ax.scatter(
                members["risky_share"],
                members["instability_g"],
                color=style.colour,
                marker=style.marker,
                label=style.name,
                **get_scatter_style(len(drivers)),
            )
    ax.set(xlabel="Time outside the safe area", ylabel="Unsteadiness (g)", xlim=(0, None))
    ax.xaxis.set_major_formatter(format_percent_tick)
    ax.legend(loc="lower right", frameon=False, fontsize="small")
    return ax


def plot_speed_distribution(assessment: Results, ax: Axes | None = None) -> Axes:
    """Plot the cumulative distribution of speed at each risk level (Fig. 7).

    Args:
        assessment: The result of `gg_pipeline.assess`.
        ax: The Axes to draw on and return. None creates a figure.
    """
    ax = ensure_axes(ax)
    bands = assessment["speed_bands"].merge(assessment["scores"][["driver_id", "risk_level"]])
    if bands.empty:
        return draw_placeholder(ax, "No scored driver has speeds")
    edges_kmh, max_speed_kmh = np.union1d(bands["from_kmh"], bands["to_kmh"]), 0
    for level, style in LEVEL_STYLES.items():
        seconds = bands[bands["risk_level"] == level].groupby("to_kmh")["seconds"].sum()
        if seconds.sum():
            shares = seconds.reindex(edges_kmh, fill_value=0).cumsum().to_numpy() / seconds.sum()
            ax.plot(
                edges_kmh, shares, color=style.colour, linestyle=style.line_style, label=style.name
            )
            max_speed_kmh = max(max_speed_kmh, edges_kmh[shares.searchsorted(0.999)])
    ax.set(xlim=(0, max_speed_kmh), ylim=(0, 1.03))
    ax.set(xlabel="Speed (km/h)", ylabel="Time below this speed")
    ax.yaxis.set_major_formatter(format_percent_tick)
    ax.legend(loc="lower right", frameon=False, fontsize="small")
    return ax


def plot_crash_scores(assessment: Results, ax: Axes | None = None) -> Axes:
    """Plot the scores of drivers with and without crashes as two boxes (Fig. 13).

    Args:
        assessment: The result of `gg_pipeline.assess`, given `crashes`.
        ax: The Axes to draw on and return. None creates a figure.
    """
    ax, scores, crashes = ensure_axes(ax), assessment["scores"], assessment["crashes"]
    if scores.empty or crashes.empty:
        return draw_placeholder(ax, "No scores, or no crash records")
    crash_counts, _ = count_crashes(scores["driver_id"], crashes)
    score = scores["score"].to_numpy(float)
    groups = {"No crash": score[crash_counts == 0], "Crashed": score[crash_counts > 0]}
    ax.boxplot(
        list(groups.values()),
        tick_labels=[f"{name}\n({len(group):,})" for name, group in groups.items()],
        whis=(0, 100),
        widths=0.5,
        patch_artist=True,
        boxprops={"facecolor": PALE_BLUE, "edgecolor": MUTED},
        medianprops={"color": TEXT, "linewidth": 2},
        whiskerprops={"color": MUTED},
        capprops={"color": MUTED},
    )
    if len(score) <= MAX_VECTOR_POINT_COUNT:
        for centre, group in enumerate(groups.values(), 1):
            # Steps of the golden ratio spread equal scores evenly across the box.
            jitter = 0.4 * ((np.arange(len(group)) * _GOLDEN_RATIO + 0.5) % 1 - 0.5)
            style = get_scatter_style(len(score))
            ax.scatter(centre + jitter, np.sort(group), color=BLUE, zorder=3, **style)
    format_score_axis(ax)
    return ax


def plot_claims_lift(assessment: Results, ax: Axes | None = None) -> Axes:
    """Plot later crashes over those expected from distance alone, by band of earlier risk.

    Args:
        assessment: The result of `gg_pipeline.assess`, given dated `crashes`.
        ax: The Axes to draw on and return. None creates a figure.
    """
    ax, bands = ensure_axes(ax), assessment["claims_lift"]
    if bands.empty:
        return draw_placeholder(ax, "No dated crashes")
    ax.bar(bands["band"], bands["lift"], width=0.65, color=LIGHT_BLUE)
    ax.vlines(bands["band"], bands["lift_low"], bands["lift_high"], color=BLUE)
    ax.axhline(1, color=TEXT, linestyle="--", linewidth=1, label="Distance alone")
    ax.set_xticks(bands["band"], [f"{risk:.1f}×" for risk in bands["relative_risk"]])
    ax.set(xlabel="Earlier risk, calmest to riskiest", ylabel="Crashes ÷ expected", ylim=(0, None))
    ax.grid(axis="x", visible=False)
    return ax
