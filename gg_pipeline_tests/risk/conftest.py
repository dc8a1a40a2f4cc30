import pandas as pd
import pytest

from gg_pipeline.simulation import City, cast
from gg_pipeline_tests.risk.fleets import SETTINGS, assess, clean_recording, simulate_cleaned_fleet


@pytest.fixture(scope="session")
def city():
    return City(0)


@pytest.fixture(scope="session")
def fleet(city):
    return simulate_cleaned_fleet(cast(18, 0, "three_groups"), city, hours=4)


@pytest.fixture(scope="session")
def result(fleet):
    return assess(fleet, SETTINGS)


@pytest.fixture(scope="session")
def quito(real_data):
    return {
        directory.name: clean_recording(
            pd.concat(map(pd.read_csv, sorted(directory.glob("*.csv"))))
        )
        for directory in sorted((real_data / "quito" / "recordings").iterdir())
    }
