"""Every check passes on a sound store, and fails once its fault is written into it."""

import pandas as pd
import pytest

from gg_pipeline.exceptions import GGError
from gg_pipeline.pipeline.checks import CHECKS
from gg_pipeline.pipeline.graph import TABLES
from gg_pipeline.pipeline.publishing import require_blocking_checks
from gg_pipeline.pipeline.run import open_run


def drop_bold_driver(rows):
    return rows[rows["driver_id"] != "bold"]


# By check and asset: the table to alter, and how.
FAULTS = {
    ("every_file_was_read", "raw_recordings"): (
        "file_rows",
        lambda t: t.assign(rejection="Empty."),
    ),
    ("every_file_was_read", "recording_files"): (
        "file_versions",
        lambda t: t.assign(rejection="Empty.", directory_driver_id=None),
    ),
    ("every_row_is_accounted_for", "cleaned_accelerations"): (
        "stretch_accounting",
        lambda t: t[1:],
    ),
    ("holds_its_share", "risk_groups"): ("driver_features", lambda t: t.assign(risky_share=0.2)),
    ("is_one_piece", "safe_area"): ("safe_area", lambda t: t[t["lateral_g"].abs() > 0.015]),
    ("every_driver_has_samples", "driver_features"): ("driver_features", drop_bold_driver),
    ("weights_sum_to_one", "driver_gmms"): (
        "driver_gmms",
        lambda t: t.assign(weight=t["weight"] / 2),
    ),
    ("baseline_has_two_drivers", "risk_groups"): ("risk_groups", lambda t: t.assign(drivers=0)),
    ("every_driver_is_scored", "scores"): ("scores", drop_bold_driver),
    ("risky_drivers_have_hotspots", "hotspots"): ("hotspots", drop_bold_driver),
    ("ratings_were_usable", "style_models"): (
        "ratings_notices",
        lambda _: pd.DataFrame({"source": ["ratings.csv"], "message": "Unknown style."}),
    ),
}


def test_every_check_fails_on_its_fault(published):
    for check in CHECKS:
        name, alter_rows = FAULTS[check.name, check.table.name]
        with open_run(published) as run:
            assert not check.find_problems(run), check.name
            rows = run.store.read_frame(TABLES[name])
            run.store.write(TABLES[name], alter_rows(rows))
            assert check.find_problems(run), check.name
            if check.is_blocking:
                with pytest.raises(GGError, match=check.name):
                    require_blocking_checks(run)
            run.store.write(TABLES[name], rows)
