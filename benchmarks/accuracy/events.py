"""Harsh events and speeding."""

from gg_pipeline_tests.pipeline.test_events import match_planted_events, measure_speeding


def measure_events():
    """Compare the events and the speeding distance with what the simulator planted."""
    is_found = match_planted_events(hours=6)
    rows = [
        (
            "Planted hard manoeuvres found as `harsh`, with their pattern, in 2 s and 30 m",
            f"{sum(is_found)} of {len(is_found)}",
        )
    ]
    for interval_s in (1, 10, 30):
        errors, compliant_km = measure_speeding(interval_s, hours=6)
        figure = (
            f"Speeding every {interval_s} s: largest error of distance; a compliant driver's km"
        )
        rows.append((figure, f"{errors.abs().max():.0%}; {compliant_km:.1f}"))
    return [(figure, value, "simulated") for figure, value in rows]
