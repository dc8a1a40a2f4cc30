import numpy as np
import pandas as pd
import pyproj
import pytest

from gg_pipeline import privacy
from gg_pipeline.geodesy import METRES_PER_DEGREE
from gg_pipeline.schemas.privacy import TRIP_ENDS


def make_positions(driver_ids, east_m):
    longitude_deg = np.asarray(east_m, float) / METRES_PER_DEGREE
    return pd.DataFrame(
        {"driver_id": driver_ids, "latitude_deg": 0 * longitude_deg, "longitude_deg": longitude_deg}
    )


def test_trip_ends_are_the_first_and_last_position_with_and_without_accelerations():
    samples = make_positions(list("aaaaaaabbb"), [np.nan, 1, 2, 3, 4, np.nan, np.nan, 7, 8, 9])
    samples["trip_id"] = list("1111122222")
    samples["lateral_g"] = [0, np.nan, 0, 0, 0, 0, 0, 0, 0, 0]
    trip_ends = privacy.extract_trip_ends(samples)
    assert trip_ends.dtypes.equals(TRIP_ENDS.empty().dtypes)
    assert (trip_ends["longitude_deg"] * METRES_PER_DEGREE).round().tolist() == [1, 2, 4, 7, 9]
    assert trip_ends["end_index"].tolist() == [0, 1, 2, 0, 1]
    assert privacy.extract_trip_ends(samples.head(0)).empty


@pytest.mark.parametrize("centre_deg", [(0, 0), (52, 13), (-17, 180), (89.99, 0)])
def test_the_rule_matches_geodesic_distances_to_the_same_drivers_ends(centre_deg):
    random, geodesic = np.random.default_rng(0), pyproj.Geod(ellps="WGS84")

    def draw_positions(count):
        origin = np.full((count, 2), centre_deg[::-1], float).T
        longitude_deg, latitude_deg, _ = geodesic.fwd(
            *origin, random.uniform(0, 360, count), random.uniform(0, 900, count)
        )
        driver_ids = random.choice(list("abc"), count)
        return pd.DataFrame(
            {"driver_id": driver_ids, "latitude_deg": latitude_deg, "longitude_deg": longitude_deg}
        )

    rows, trip_ends = draw_positions(2000), draw_positions(12)
    pairs = rows.round(5).reset_index().merge(trip_ends, on="driver_id")
    columns = ["longitude_deg_x", "latitude_deg_x", "longitude_deg_y", "latitude_deg_y"]
    pairs["distance_m"] = geodesic.inv(*pairs[columns].to_numpy().T)[2]
    distance_m = pairs.groupby("index")["distance_m"].min().reindex(rows.index, fill_value=np.inf)
    is_private = privacy.is_near_trip_end(rows, trip_ends, 200)
    assert 200 < distance_m[~is_private].min() < 210
    assert 190 < distance_m[is_private].max() < 205


def test_masking_keeps_the_rows_and_other_drivers_positions():
    rows = make_positions(["a", "a", "b", "c", "a"], [150, 250, 150, 0, np.nan])
    trip_ends = make_positions(["a", "b"], [0, 5000])
    masked = privacy.mask_private_positions(rows, trip_ends, 200)
    assert masked["longitude_deg"].isna().tolist() == [True, False, False, False, True]
    assert rows["longitude_deg"].count() == 4
    assert not privacy.is_near_trip_end(trip_ends, trip_ends, 0).any()


def test_a_fleet_position_is_private_near_few_drivers_ends_but_not_at_a_depot():
    depot_drivers = [f"van-{index}" for index in range(privacy.MIN_ANONYMOUS_DRIVER_COUNT)]
    trip_ends = pd.concat([make_positions("a", [0] * 50), make_positions(depot_drivers, 9000)])
    rows = make_positions(None, [150, 250, 9100])
    assert privacy.reveals_trip_end(rows, trip_ends, 200).tolist() == [True, False, False]
