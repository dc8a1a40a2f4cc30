"""Walk through Zhu et al. on a simulated fleet: python zhu_figures.py OUTPUT_DIRECTORY."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import gg_pipeline
from gg_pipeline import visualization
from gg_pipeline.simulation import simulate_fleet

output_directory = Path(sys.argv[1])
output_directory.mkdir(parents=True, exist_ok=True)

# The paper has three separate groups of drivers, which it finds with Ward's method.
fleet = simulate_fleet(drivers=18, hours=4, seed=0, population="three_groups")
settings = {"risk": {"grouping": "ward"}}
assessment = gg_pipeline.assess(fleet.recordings, crashes=fleet.crashes, settings=settings)
riskiest = assessment.scores.sort_values("risk_index")["driver_id"].iloc[-1]

# Equations 1 to 4, on plain arrays: the region that holds 95% of all G-G points is safe.
samples, axes = assessment.cleaned_accelerations, ["lateral_g", "longitudinal_g"]
safe_area = gg_pipeline.SafeAreaEstimator(safe_share=0.95).fit(samples[axes].to_numpy())

# Equations 7 and 8: a Gaussian mixture describes one driver's risky points.
points_g = samples.loc[samples["driver_id"] == riskiest, axes].to_numpy()
mixture = gg_pipeline.RiskMixture().fit(points_g[safe_area.predict(points_g) == -1])
print(f"{riskiest} has {len(mixture.weights_)} components.")

# Equations 9 and 10: the risk index, and the score against the safest group.
print(assessment.scores[["driver_id", "risk_level", "risk_index", "score"]])

figures = {
    "safe_area": (visualization.plot_safe_area, {}),
    "silhouettes": (visualization.plot_silhouettes, {}),
    "risk_groups": (visualization.plot_risk_groups, {}),
    "speed_distribution": (visualization.plot_speed_distribution, {}),
    "bic_curve": (visualization.plot_bic_curve, {"driver_id": riskiest}),
    "gg_diagram": (visualization.plot_gg_diagram, {"driver_id": riskiest}),
    "centroids": (visualization.plot_centroids, {}),
    "risk_components": (visualization.plot_risk_components, {}),
    "crash_scores": (visualization.plot_crash_scores, {}),
    "hotspots": (visualization.plot_hotspots, {"driver_id": riskiest}),
    "time_of_day": (visualization.plot_time_of_day, {"driver_id": riskiest}),
}
for name, (plot, options) in figures.items():
    figure = Figure(layout="constrained")
    plot(assessment, ax=figure.subplots(), **options)
    figure.savefig(output_directory / f"{name}.png")
