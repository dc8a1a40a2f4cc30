import numpy as np
import pandas as pd
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline_tests.io.samples import assert_matches_drive, format_csv, read_path, simulate_drive

PER_KMH = {"km/h": 1, "mph": 1 / 1.609344, "m/s": 1 / 3.6, "knots": 1 / 1.852}
POSITION = ["latitude", "longitude"]


def format_speed_column(frame, heading, unit):
    return format_csv(
        frame.drop(columns="speed_kmh").assign(**{heading: frame.speed_kmh * PER_KMH[unit]})
    )


def simulate_repeated_fixes():
    frame = simulate_drive(1200, step_s=0.1)
    frame.loc[frame.index % 10 != 0, POSITION] = np.nan
    return frame.ffill()


def simulate_position_jumps():
    frame = simulate_drive(300)
    frame.loc[::9, POSITION] = frame.loc[0, POSITION].to_numpy()
    return frame


def simulate_position_noise():
    frame = simulate_drive(1200, step_s=0.1)
    frame[POSITION] += np.random.default_rng(1).normal(0, 5 / 111_000, (1200, 2))
    return frame


def simulate_parked_drift():
    frame = simulate_drive(1500)
    wander = np.random.default_rng(2).normal(0, 12 / 111_000, (1400, 2))
    frame.loc[100:, POSITION] = frame.loc[100, POSITION].to_numpy(float) + wander
    frame.loc[100:, "speed_kmh"] = 0.3
    return frame


TRACES = {
    "clean": simulate_drive(),
    "short": simulate_drive(6),
    "repeated fixes": simulate_repeated_fixes(),
    "jumps": simulate_position_jumps(),
    "noise": simulate_position_noise(),
    "long parked": simulate_parked_drift(),
    "sparse": simulate_drive(900)[::30],
    "shuffled": simulate_drive(300).sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("unit", PER_KMH)
@pytest.mark.parametrize("expected", TRACES.values(), ids=TRACES)
def test_the_positions_show_a_missing_unit_and_accept_a_true_one(read_content, expected, unit):
    actual = read_content(format_speed_column(expected, "speed", unit))
    assert_matches_drive(actual, expected)
    assert f"show {unit}" in actual.attrs["notes"]
    assert read_content(format_speed_column(expected, f"Speed [{unit}]", unit)).attrs["notes"] == ""


@pytest.mark.parametrize(
    ("stated", "true"), [("kmh", "mph"), ("mph", "km/h"), ("mps", "km/h"), ("kmh", "m/s")]
)
@pytest.mark.parametrize("trace", ["clean", "repeated fixes", "jumps", "noise"])
def test_a_contradicted_unit_is_rejected(read_content, trace, stated, true):
    with pytest.raises(InputError, match=f"likely in {true}"):
        read_content(format_speed_column(TRACES[trace], f"speed_{stated}", true))


def test_without_positions_the_unit_is_asked_for(read_content):
    text = format_speed_column(simulate_drive().drop(columns=POSITION), "speed", "mph")
    with pytest.raises(InputError, match="speed_unit"):
        read_content(text)
    np.testing.assert_allclose(
        read_content(text, speed_unit="mph").speed_mps, simulate_drive().speed_kmh / 3.6
    )


@pytest.mark.parametrize(("unit", "limit_kmh"), [("mph", 80.4672), ("km/h", 50)])
def test_a_limit_with_no_unit_follows_the_speed(read_content, unit, limit_kmh):
    actual = read_content(
        format_speed_column(simulate_drive().assign(speed_limit=50), "speed", unit)
    )
    np.testing.assert_allclose(actual.speed_limit_kmh, limit_kmh)


def test_a_later_block_shows_the_unit(read_content, small_blocks):
    expected = simulate_drive(200)
    expected.loc[:100, POSITION] = np.nan
    assert_matches_drive(read_content(format_speed_column(expected, "speed", "mph")), expected)


def test_interleaved_drivers_are_weighed_apart(read_content):
    both = [
        simulate_drive().assign(driver_id="a"),
        simulate_drive(position=(48.2, 11.6)).assign(driver_id="b"),
    ]
    expected = pd.concat(both).sort_values("timestamp")
    assert_matches_drive(
        read_content(format_speed_column(expected, "speed", "m/s"), with_driver_id=True), expected
    )


@pytest.mark.parametrize("per_g", [1, 9.80665, 1000])
@pytest.mark.parametrize("gravity_g", [0, 1])
def test_the_size_of_accelerations_shows_a_missing_unit(read_content, per_g, gravity_g):
    x, y, z = np.random.default_rng(0).normal([[0], [0], [gravity_g]], 0.08, (3, 60))
    actual = read_content(
        format_csv(simulate_drive().assign(acc_x=x * per_g, acc_y=y * per_g, acc_z=z * per_g))
    )
    np.testing.assert_allclose(actual.accel_z_g, z, atol=1e-6)


@pytest.mark.parametrize(("directory", "unit"), [("quito", "km/h"), ("omaha", "mph")])
def test_real_drives_pass_as_stated_and_show_their_unit(real_data, read_content, directory, unit):
    for path in sorted((real_data / directory / "recordings").glob("*/*.csv")):
        stated = read_path(path)
        assert stated.attrs["notes"] == ""
        assert stated.recorded_at.notna().all()
        bare = read_content(
            path.read_text().replace(",speed_kmh", ",speed").replace("speed_mph", "speed")
        )
        assert unit in bare.attrs["notes"]
