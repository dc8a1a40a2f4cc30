"""One plot function per figure of Zhu et al., and a few more. The report pages use them too.

Each takes an assessment and an optional matplotlib Axes, and returns the Axes. None of them changes
`rcParams` or the backend. Matplotlib is imported on the first call.
"""

from gg_pipeline.visualization.driver_plots import (
    plot_bic_curve,
    plot_risk_components,
    plot_score_trend,
    plot_time_of_day,
)
from gg_pipeline.visualization.fleet_plots import (
    plot_claims_lift,
    plot_crash_scores,
    plot_risk_groups,
    plot_silhouettes,
    plot_speed_distribution,
)
from gg_pipeline.visualization.gg_diagrams import plot_centroids, plot_gg_diagram, plot_safe_area
from gg_pipeline.visualization.maps import plot_hotspots

__all__ = [
    "plot_bic_curve",
    "plot_centroids",
    "plot_claims_lift",
    "plot_crash_scores",
    "plot_gg_diagram",
    "plot_hotspots",
    "plot_risk_components",
    "plot_risk_groups",
    "plot_safe_area",
    "plot_score_trend",
    "plot_silhouettes",
    "plot_speed_distribution",
    "plot_time_of_day",
]
