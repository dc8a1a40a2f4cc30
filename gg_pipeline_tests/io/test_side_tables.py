import io

import pandas as pd
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import read_crashes, read_ratings, read_speed_signs, read_table
from gg_pipeline.settings import ReadingSettings
from gg_pipeline_tests.io.samples import format_csv

CRASHES = pd.DataFrame({"driver_id": ["007", "NA", "O'Brien", "José", "a,b"], "crashes": range(5)})


def create_workbook(frame):
    frame.to_excel(file := io.BytesIO(), index=False, startrow=1, startcol=1)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        format_csv(CRASHES),
        format_csv(CRASHES, sep=";").encode("cp1252"),
        format_csv(CRASHES, sep="\t").encode("utf-16"),
        "Claims, 2025\n\n"
        + format_csv(CRASHES, header=["Driver ID", "Accidents"])
        + ",\nTotal,10\n",
        format_csv(CRASHES) + "unknown,\n",
        CRASHES.to_parquet(),
        create_workbook(CRASHES),
    ],
    ids=range(7),
)
def test_crashes(write_file, content):
    pd.testing.assert_frame_equal(
        read_crashes(write_file(content), ReadingSettings()).drop(columns="date"), CRASHES
    )


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,1\nb,two", "Line 3: 'two'"),
        ("a,-1", "Line 2: '-1'"),
        ("a,1.5", "whole number"),
        ("a,1\na,2", "listed twice"),
        ("Smith, J,1", "Line 2 has 3 cells"),
        ('"a,1\nb,2\nc,3\n', "never closed"),
    ],
)
def test_a_bad_count_is_named(write_file, rows, cause):
    with pytest.raises(InputError, match=f"file: .*{cause}"):
        read_crashes(write_file(f"driver_id,crashes\n{rows}"), ReadingSettings())


def test_ratings_are_text_and_always_have_the_optional_columns(write_file):
    ratings = read_ratings(
        write_file("Style;Rater;Driver;Traffic\nCalm ;01;007;high\nnormal;02;8\n")
    )
    assert ratings.fillna("").to_dict("list") == {
        "driver_id": ["007", "8"],
        "rater": ["01", "02"],
        "style": ["Calm", "normal"],
        "trip_id": ["", ""],
        "traffic_level": ["high", ""],
    }
    with pytest.raises(InputError, match="headed rater"):
        read_ratings(write_file("driver_id,style\na,calm\n"))


@pytest.mark.parametrize(
    "text",
    [
        "Lat;Lng;Speed limit (mph)\n48,125;-11,5;50\n",
        "lat,lng,limit\ndeg,deg,(mph)\n48.125,-11.5,50\n",
    ],
)
def test_signs_in_miles(write_file, text):
    assert read_speed_signs(write_file(text)).iloc[0].dropna().to_dict() == pytest.approx(
        {"latitude_deg": 48.125, "longitude_deg": -11.5, "limit_kmh": 80.4672}
    )


def test_damaged_signs(write_file):
    with pytest.raises(InputError, match=r"Line 2: '48\.125\.001'"):
        read_speed_signs(write_file("latitude;longitude;limit_kmh\n48.125.001;11,5;50\n"))


@pytest.mark.parametrize(
    "text",
    [
        'id,a,b,label\n007,1.5,"1,200",calm\n008,,7,wild\n',
        "Features\nid;a;b;label\n007;1,5;1.200;calm\n008;NA;7;wild\n",
        "id\ta\tb\tlabel\n\tm/s\tkm\t\n007\t1,5\t1 200\tcalm\n008\t-\t7\twild\n",
    ],
)
def test_any_table_gets_numbers_where_it_has_them(write_file, text):
    expected = {"id": ["007", "008"], "a": [1.5, None], "b": [1200, 7], "label": ["calm", "wild"]}
    pd.testing.assert_frame_equal(read_table(write_file(text)), pd.DataFrame(expected))


def test_a_first_row_of_words_and_blanks_is_not_taken_for_units(write_file):
    assert len(read_table(write_file("a,b,label\n,,calm\n1,2,wild\n"))) == 2
    assert (
        len(read_ratings(write_file("driver_id,trip_id,rater,style\nann,,bo,calm\n7,1,2,3\n"))) == 2
    )


def test_a_stray_word_among_measurements_is_named(write_file):
    with pytest.raises(InputError, match="Line 4: 'oops' under 'a'"):
        read_table(write_file("a,label\n1.5,x\n2.5,y\noops,x\n"))


def test_real_semicolons_and_decimal_commas(real_data):
    for path in (real_data / "mafalda").glob("*.csv"):
        expected = pd.read_csv(path, sep=";", decimal=",")
        pd.testing.assert_frame_equal(read_table(path), expected, check_dtype=False)
