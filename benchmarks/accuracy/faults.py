"""Recording faults and travel that is not driving."""

from benchmarks.accuracy import get_real_data_directory
from gg_pipeline_tests.preprocessing.drives import count_outcomes, read_real_drives, run_cleaning
from gg_pipeline_tests.preprocessing.test_faults import measure_omaha_faults


def measure_faults():
    """Add each fault to Omaha's drives, and count real driving that is taken for other travel."""
    directory = get_real_data_directory()
    rows = [
        (
            f"Omaha, generated fault `{name}`: change of risk index; of distance",
            f"{risk_ratio - 1:+z.0%}; {distance_ratio - 1:+z.0%}",
            "real",
        )
        for name, risk_ratio, distance_ratio in measure_omaha_faults(directory).itertuples()
    ]
    for city in ("quito", "omaha"):
        drives = list(map(read_real_drives, sorted((directory / city / "recordings").iterdir())))
        count = sum(count_outcomes(run_cleaning(raw)).get("not_driving", 0) for raw in drives)
        share = count / sum((raw["speed_mps"] > 0).sum() for raw in drives)
        rows.append(
            (f"{city.title()}: moving seconds called `not_driving`", f"{share:.2%}", "real")
        )
    return rows
