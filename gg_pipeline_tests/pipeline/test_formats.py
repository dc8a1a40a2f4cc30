"""A score describes the driver, whatever the file."""

import pytest

from gg_pipeline import assess
from gg_pipeline.pipeline.reference import pin_reference
from gg_pipeline.simulation import City, Driver, simulate_driver, simulate_fleet
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.session import open_store
from gg_pipeline_tests.data_directories import run_pipeline, run_query
from gg_pipeline_tests.exports import DEVICE, WRITERS


@pytest.mark.slow
def test_the_same_drives_score_alike_in_every_format(tmp_path):
    directory = DataDirectory(tmp_path)
    rows = simulate_driver(
        Driver("x", 1.15, "left_cornering"), City(), hours=3, seed=1, device=DEVICE
    )
    for name, write in WRITERS.items():
        (directory.recordings / name).mkdir(parents=True)
        write(rows, directory.recordings / name / name)
    with open_store(directory) as store:
        pin_reference(
            store, assess(simulate_fleet(8, 2, 0, population="three_groups").recordings).reference
        )
    run_pipeline(directory)

    scores = dict(run_query(directory.warehouse, "SELECT driver_id, score FROM scores"))
    assert scores.keys() == WRITERS.keys()
    assert 40 < scores["standard.csv"] < 90
    assert max(scores.values()) - min(scores.values()) <= 2
    leftward = """
        SELECT sum(contribution * CASE pattern
            WHEN 'left_cornering' THEN 1 WHEN 'right_cornering' THEN -1 END)
        FROM risk_components GROUP BY driver_id
    """
    assert all(balance > 0.1 for (balance,) in run_query(directory.warehouse, leftward))
