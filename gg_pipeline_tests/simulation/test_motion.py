"""The channels describe one smooth motion, on the streets."""

import numpy as np
import pandas as pd
import pytest
import shapely

from gg_pipeline.geodesy import GRAVITY_MPS2, compute_displacement_m, to_cartesian
from gg_pipeline.simulation import City, Device, Driver, simulate_driver

CITY = City(3)
RATE_HZ = 100


@pytest.fixture(scope="module", params=[(0.6, 0), (1, 0.8), (2.2, 0.3)], ids=str)
def trip(request):
    boldness, motorway_share = request.param
    driver = Driver("a", boldness, motorway_share=motorway_share, own_hotspots=("left_cornering",))
    return simulate_driver(driver, CITY, trips=1, seed=1, device=Device.perfect(RATE_HZ))


def compute_midpoints(values):
    return (values.to_numpy()[1:] + values.to_numpy()[:-1]) / 2


def test_positions_agree_with_speed_and_heading(trip):
    positions = trip[["latitude", "longitude"]].to_numpy().T
    east_m, north_m = compute_displacement_m(*positions[:, :-1], *positions[:, 1:])
    velocity_mps = trip.speed_kmh / 3.6 * np.exp(1j * np.radians(trip.heading_deg))
    assert np.abs((north_m + 1j * east_m) * RATE_HZ - compute_midpoints(velocity_mps)).max() < 0.02


def test_accelerations_agree_with_speed_and_heading_and_left_is_positive(trip):
    speed_mps = trip.speed_kmh / 3.6
    leftward_rad = -np.diff(np.unwrap(np.radians(trip.heading_deg)))
    scale = RATE_HZ / GRAVITY_MPS2
    assert np.abs(np.diff(speed_mps) * scale - compute_midpoints(trip.longitudinal_g)).max() < 0.002
    assert (
        np.abs(
            compute_midpoints(speed_mps) * leftward_rad * scale - compute_midpoints(trip.lateral_g)
        ).max()
        < 0.002
    )


def test_motion_is_smooth_within_grip_and_from_rest_to_rest(trip):
    acceleration_g = trip[["lateral_g", "longitudinal_g"]]
    assert acceleration_g.diff().abs().max().max() * RATE_HZ < 1
    assert np.hypot(*acceleration_g.to_numpy().T).max() < 0.9
    assert trip.speed_kmh.iloc[[0, -1]].max() < 0.01


def test_positions_lie_on_the_streets(trip):
    def project_to_metres(longitude, latitude):
        return np.column_stack(compute_displacement_m(*CITY.landmarks["busy"], latitude, longitude))

    lines = [np.array(f["geometry"]["coordinates"]) for f in CITY.geojson()["features"]]
    streets = shapely.MultiLineString([project_to_metres(*line.T) for line in lines])
    fixes = trip.iloc[::RATE_HZ]
    offset_m = shapely.distance(
        shapely.points(project_to_metres(fixes.longitude, fixes.latitude)), streets
    )
    assert offset_m.max() < 15
    assert np.median(offset_m) < 2


@pytest.mark.parametrize("seed", range(5))
def test_junctions_and_the_bend_are_over_120_m_apart(seed):
    city = City(seed)
    positions = pd.concat(
        [city.junctions, pd.DataFrame([city.landmarks["bend"]], columns=city.junctions.columns)]
    )
    points_m = to_cartesian(positions.latitude_deg, positions.longitude_deg)
    distance_m = np.linalg.norm(points_m[:, None] - points_m, axis=2)
    assert distance_m[np.triu_indices(len(positions), 1)].min() > 120
