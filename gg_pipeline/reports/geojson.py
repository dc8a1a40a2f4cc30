"""Serialize locations as GeoJSON."""

import json

import pandas as pd

from gg_pipeline.privacy import POSITION_COLUMNS
from gg_pipeline.visualization.viewports import get_positions


def render_geojson(locations: pd.DataFrame, **members: object) -> str:
    """Return an RFC 7946 feature collection with one point per line.

    Args:
        locations: Positions that the privacy rule allows. The other columns become properties.
        members: Members of the collection itself, which are written before the features.
    """
    lines = locations.drop(columns=POSITION_COLUMNS).to_json(orient="records", lines=True)
    features = (
        f'{{"type":"Feature","geometry":{{"type":"Point","coordinates":'
        f'[{longitude_deg:.7f},{latitude_deg:.7f}]}},"properties":{properties}}}'
        for (latitude_deg, longitude_deg), properties in zip(
            get_positions(locations), lines.split("\n"), strict=False
        )
    )
    header = json.dumps({"type": "FeatureCollection", **members}).removesuffix("}")
    return f'{header}, "features": [\n' + ",\n".join(features) + "\n]}\n"
