import numpy as np
import pandas as pd
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import read_frame
from gg_pipeline.settings import ReadingSettings
from gg_pipeline_tests.io.samples import assert_matches_drive, collect_batches, simulate_drive

EXPECTED = simulate_drive()
AT = EXPECTED.timestamp
LOCAL = AT.dt.tz_convert("Europe/Berlin")
FRAMES = {
    "zoned": EXPECTED.assign(timestamp=LOCAL),
    "naive": EXPECTED.assign(timestamp=LOCAL.dt.tz_localize(None)),
    "strings": EXPECTED.astype(str),
    "objects": EXPECTED.astype(object),
    "mixed zones": EXPECTED.assign(timestamp=[*LOCAL[:30], *AT[30:]]),
    "mixed types": EXPECTED.assign(speed_kmh=[str(EXPECTED.speed_kmh[0]), *EXPECTED.speed_kmh[1:]]),
    "unix": EXPECTED.assign(timestamp=AT.dt.as_unit("ms").astype("int64")),
    "nullable": EXPECTED.convert_dtypes(),
    "arrow": EXPECTED.convert_dtypes(dtype_backend="pyarrow"),
    "index": EXPECTED.set_index("timestamp"),
    "unnamed index": EXPECTED.set_index("timestamp").rename_axis(None),
    "two-level index": EXPECTED.assign(driver_id="a").set_index(["driver_id", "timestamp"]),
    "numbered columns too": pd.concat([EXPECTED, pd.DataFrame(np.ones((60, 2)))], axis=1),
}


def read_content(frame):
    return collect_batches(read_frame(frame, ReadingSettings()))


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_frames_as_people_have_them_are_read_and_left_alone(frame):
    before = frame.copy(deep=True)
    assert_matches_drive(read_content(frame), EXPECTED)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("ids", "first"),
    [
        (["007", None], "007"),
        ([7, np.nan], "7"),
        (pd.array([7, None], "Int64"), "7"),
        (pd.Categorical(["NA", None]), "NA"),
        (np.array([7, None], object), "7"),
    ],
)
def test_driver_ids_become_text(ids, first):
    actual = read_content(EXPECTED[:2].assign(driver_id=ids))
    assert actual.driver_id[0] == first
    assert pd.isna(actual.driver_id[1])


def test_missing_values_and_the_frames_own_offset():
    actual = read_content(
        pd.DataFrame({"timestamp": [LOCAL[0], pd.NaT], "lateral_g": [np.inf, 0.5]})
    )
    assert actual.isna().to_numpy().tolist() == [[False, True, False], [True, False, True]]
    assert actual.utc_offset_s[0] == 7200


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (EXPECTED.drop(columns="timestamp"), "no timestamp"),
        (pd.DataFrame(), "no timestamp"),
        (EXPECTED[:0], "no rows"),
        (EXPECTED.assign(timestamp=np.float32(1.7e9)), "32-bit"),
        (EXPECTED.assign(speed_kmh=1j), "speed_kmh"),
        (EXPECTED.assign(speed_kmh=AT), "speed_kmh"),
        ("drive.csv", "must be a pandas DataFrame"),
    ],
)
def test_unusable_frames(frame, cause):
    with pytest.raises(InputError, match=cause):
        read_content(frame)
