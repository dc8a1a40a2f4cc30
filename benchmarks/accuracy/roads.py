"""The same roads, hotspots and intersections."""

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from benchmarks.accuracy import get_real_data_directory
from gg_pipeline import assess
from gg_pipeline.simulation import City, Driver, simulate_driver
from gg_pipeline_tests.spatial import test_whole_fleets as fleets

_FLEET_COUNT = 30


def measure_roads():
    """Measure the road adjustment, the attribution of hotspots and the inferred intersections."""
    directory = get_real_data_directory()
    chicago = fleets.measure_chicago_accuracy(directory / "chicago")
    counts = fleets.count_attributions(range(_FLEET_COUNT), with_map=True)
    return [
        *_compare_quito_routes(directory),
        _compare_twins(),
        *(
            (f"Own {name} hotspots attributed to the driver", f"{count} of {total}", "simulated")
            for name, count, total in (
                ("braking", counts[True, "driver"], _FLEET_COUNT),
                ("cornering", counts[False, "driver"], 2 * _FLEET_COUNT),
            )
        ),
        *(
            (f"Chicago, {half} half: intersections' precision; recall", f"{p:.2f}; {r:.2f}", "real")
            for half, (p, r) in chicago.items()
        ),
        _compare_with_accidents(directory),
    ]


def _compare_quito_routes(directory):
    paths = sorted(directory.glob("quito/recordings/*/*.csv"))
    drives = (pd.read_csv(p).assign(driver_id=f"{p.parent.name}/{p.stem}") for p in paths)
    scores = assess(pd.concat(drives)).scores
    for driver_id in ("driver-2", "driver-4"):
        own = scores[scores["driver_id"].str.startswith(driver_id)]
        plain, road = (own[n].max() / own[n].min() for n in ("relative_risk", "road_relative_risk"))
        figure = f"Quito's {driver_id}, riskier route over safer: plain; same roads"
        yield figure, f"{plain:.1f}; {road:.2f}", "real"
    span = scores["road_relative_risk"].max() / scores["road_relative_risk"].min()
    yield "Quito's 7 drives: highest over lowest `road_relative_risk`", f"{span:.1f}", "real"


def _compare_twins():
    drivers = [
        Driver(f"{route}-{boldness}", boldness, **{f"{route}_share": 1.0})
        for route in ("winding", "straight")
        for boldness in (0.85, 0.95, 1.0, 1.1, 1.3)
    ]
    recordings = {d.driver_id: simulate_driver(d, City(), hours=8, seed=0) for d in drivers}
    scores = assess(pd.concat(recordings, names=["driver_id"]).reset_index("driver_id")).scores
    twins = scores.groupby(scores["driver_id"].str.partition("-")[2])
    plain, road = (twins[name].agg(np.ptp).max() for name in ("score", "road_adjusted_score"))
    figure = "Twins on a winding and a straight route, largest gap: plain; same roads"
    return figure, f"{plain:.0f}; {road:.0f} points", "simulated"


def _compare_with_accidents(directory):
    recordings = fleets.read_quito_recordings(directory / "quito")
    at_hotspots, on_road = fleets.list_recorded_accidents(
        recordings, assess(recordings).fleet_hotspots
    )
    test = mannwhitneyu(at_hotspots, on_road)
    auc = test.statistic / len(at_hotspots) / len(on_road)
    figure = "Quito: recorded accidents at fleet hotspots against the rest of the road"
    return figure, f"AUC {auc:.2f}, p = {test.pvalue:.2f}", "real"
