"""Stages that keep the reference in force, fit a new one, or take it from the pin."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from gg_pipeline import preprocessing, risk
from gg_pipeline.pipeline.reference import format_reference, parse_reference
from gg_pipeline.pipeline.stage import Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.risk.eligibility import MIN_DRIVER_COUNT, is_scorable
from gg_pipeline.risk.reference_settings import ELIGIBILITY_SETTINGS
from gg_pipeline.risk.signal_quality import SIGNAL_COLUMNS
from gg_pipeline.schemas import operations
from gg_pipeline.schemas import risk as tables
from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.schemas.retention import include_archives
from gg_pipeline.schemas.summaries import TRIP_PROFILES, TRIP_TOTALS
from gg_pipeline.settings import Settings
from gg_pipeline.storage.arrow_rows import convert_to_frame, match_values
from gg_pipeline.storage.shards import SAMPLES, group_shards
from gg_pipeline.trip_keys import TRIP_KEY

DRIVER_TABLES = (
    tables.DRIVER_FEATURES,
    TRIP_TOTALS,
    tables.SPEED_BANDS,
    tables.MIXTURE_COMPONENTS,
    tables.BIC_CURVES,
)
"""The fields of `risk.DriverTables`, in order."""
_NOTICES = operations.declare_notices("reference")
_CALIBRATION_COLUMNS = [
    *TRIP_KEY, "recorded_at", "latitude_deg", "longitude_deg", "speed_mps", "lateral_g",
    "longitudinal_g",
]  # fmt: skip


def read_scoring_model(inputs: StageInputs) -> risk.ScoringModel:
    """Return the model in force, for a stage that has `SCORING_MODEL` as an input."""
    (row,) = inputs.read_records(operations.SCORING_MODEL)
    return risk.ScoringModel.model_validate_json(row["content"])


def fit_safe_area(inputs: StageInputs) -> StageOutputs:
    """Keep the safe area in force, unless a refit is due. Materializing it by hand refits it."""
    settings = _select_settings(inputs.settings)
    pinned = parse_reference(inputs.read(operations.PINNED_REFERENCE))
    previous_fit: dict[str, Any] = next(
        iter(inputs.read_previous(operations.MODEL_FIT).to_pylist()), {}
    )
    request = next(iter(inputs.read_records(operations.REFIT_REQUESTS)), {})
    profiles = _drop_copied_drivers(inputs, inputs.read_peers(tables.DRIVER_PROFILES))
    scorable = profiles[is_scorable(profiles, inputs.settings.risk)]
    fit = {
        "fit_number": previous_fit.get("fit_number", 0) + 1,
        "is_pinned": pinned is not None,
        "requested_at": request.get("requested_at"),
        "driver_count": len(profiles),
        "scorable_driver_count": len(scorable),
        "scorable_seconds": int(scorable["seconds"].sum()),
    }
    if pinned:
        model = pinned.get_scoring_model(settings)
        return {
            **_tabulate_model(model),
            operations.MODEL_FIT.name: [{"fit_number": 0, "is_pinned": True}],
            _NOTICES.name: _describe_overridden_settings(pinned, settings),
        }
    rows = inputs.read_previous(operations.SCORING_MODEL).to_pylist()
    previous = risk.ScoringModel.model_validate_json(rows[0]["content"]) if rows else None
    is_requested = inputs.options.refit or any(
        fit[name] != previous_fit.get(name) for name in ("is_pinned", "requested_at")
    )
    if previous and not is_requested and previous_fit["scorable_driver_count"] >= MIN_DRIVER_COUNT:
        cause = _find_refit_cause(inputs, previous.settings, previous_fit, fit)
        if cause is None:
            kept = (operations.MODEL_FIT, operations.FITTED_DRIVERS)
            return _tabulate_model(previous) | {t.name: inputs.read_previous(t) for t in kept}
        fit["cause"] = cause
    model = risk.fit_scoring_model(
        profiles,
        _describe_trips(inputs, profiles["driver_id"]),
        partial(_read_trip_samples, inputs),
        preprocessing.thin_samples,
        settings,
    )
    if previous and not model.calibration:  # Every sample has expired.
        model = model.model_copy(update={"calibration": previous.calibration})
    fitted = {operations.MODEL_FIT.name: [fit], operations.FITTED_DRIVERS.name: profiles}
    return _tabulate_model(model) | fitted


def _select_settings(settings: Settings) -> risk.ReferenceSettings:
    return risk.ReferenceSettings.from_sections(settings.risk, settings.cleaning)


def _drop_copied_drivers(inputs: StageInputs, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows["driver_id"].isin(inputs.read_peers(operations.COPIED_DRIVERS)["driver_id"])]


def _tabulate_model(model: risk.ScoringModel) -> dict[str, Any]:
    return {
        operations.SCORING_MODEL.name: [{"content": model.model_dump_json()}],
        tables.SAFE_AREA.name: model.safe_area.to_table(),
    }


def _find_refit_cause(
    inputs: StageInputs,
    fitted_settings: risk.ReferenceSettings,
    previous_fit: Mapping[str, Any],
    fit: Mapping[str, Any],
) -> str | None:
    if names := fitted_settings.find_differences(_select_settings(inputs.settings)):
        return f"{' and '.join(names)} changed"
    if len(inputs.read_previous(operations.FITTED_DRIVERS)) < previous_fit["driver_count"]:
        return "a driver who shaped it was forgotten"
    if fit["scorable_seconds"] >= 2 * previous_fit["scorable_seconds"]:
        return "the fleet's driving has doubled"
    return None


def _describe_overridden_settings(
    pinned: risk.Reference, settings: risk.ReferenceSettings
) -> list[dict[str, str]]:
    """Format 1 does not record its settings, so any value but the default is reported."""
    fitted = pinned.settings or _select_settings(Settings())
    names = set(settings.find_differences(fitted)) - ELIGIBILITY_SETTINGS
    messages = []
    for name in sorted(names if pinned.settings else names - {"max_components"}):
        is_applied = name in type(Settings().cleaning).model_fields
        effect = "so its scores are not quite comparable" if is_applied else "which overrides it"
        value = f"was fitted with {getattr(fitted, name)}" if pinned.settings else "has its own"
        messages.append(
            f"{name} is {getattr(settings, name)}, but the reference {value}, {effect}."
        )
    return [{"source": "settings.toml", "message": message} for message in messages]


def _describe_trips(inputs: StageInputs, driver_ids: "pd.Series[str]") -> pd.DataFrame:
    """Return the `trip_profiles` of `driver_ids`, with each trip's signal and `has_samples`."""
    signals = inputs.read_peers(CLEANED_TRIPS)[[*TRIP_KEY, *SIGNAL_COLUMNS]]
    trips = inputs.read_peers(TRIP_PROFILES).merge(signals, on=TRIP_KEY)
    stored = inputs.peer_tables[TRIP_PROFILES.name].select(TRIP_KEY).to_pandas()
    trips = trips.merge(stored, "left", TRIP_KEY, indicator=True)
    return trips.assign(has_samples=trips["_merge"] == "both")[trips["driver_id"].isin(driver_ids)]


def _read_trip_samples(inputs: StageInputs, trips: pd.DataFrame) -> pd.DataFrame:
    index = inputs.peer_tables[operations.SAMPLE_SHARDS.name]
    shards = group_shards(
        index.filter(match_values(index["driver_id"], trips["driver_id"])).to_pylist()
    )
    parts = []
    for driver_id, trip_ids in trips.groupby("driver_id")["trip_id"].agg(set).items():
        own = [shard for shard in shards[str(driver_id)] if trip_ids.intersection(shard.parts)]
        rows = SAMPLES.read_sorted(inputs.files, own, _CALIBRATION_COLUMNS)
        parts.append(rows.filter(match_values(rows["trip_id"], trip_ids)))
    return convert_to_frame(pa.concat_tables(parts))


def fit_reference(inputs: StageInputs) -> StageOutputs:
    """Fit the risk groups and the baseline that scores 100, whenever the safe area is fitted."""
    previous = {table.name: inputs.read_previous(table) for table in inputs.stage.outputs}
    reference = parse_reference(previous[operations.REFERENCE.name])
    fit = inputs.read(operations.MODEL_FIT)
    if pinned := parse_reference(inputs.read(operations.PINNED_REFERENCE)):
        silhouettes = previous[tables.GROUP_SILHOUETTES.name] if pinned == reference else []
        reference = pinned
    elif (
        reference
        and not inputs.options.refit
        and fit.equals(previous[operations.REFERENCE_FIT.name])
    ):
        return previous
    else:
        features, *others = map(inputs.read_peers, DRIVER_TABLES)
        fleet = risk.DriverTables(_drop_copied_drivers(inputs, features), *others)
        reference, silhouettes = risk.fit_reference(read_scoring_model(inputs), fleet)
    return {
        operations.REFERENCE.name: format_reference(reference),
        operations.REFERENCE_FIT.name: fit,
        tables.GROUP_SILHOUETTES.name: silhouettes,
    }


FIT_SAFE_AREA = Stage(
    fit_safe_area,
    version=1,
    group="risk",
    inputs=(operations.PINNED_REFERENCE, operations.REFIT_REQUESTS, operations.TOMBSTONES),
    peer_inputs=(
        tables.DRIVER_PROFILES,
        operations.SAMPLE_SHARDS,
        operations.COPIED_DRIVERS,
        *include_archives(CLEANED_TRIPS, TRIP_PROFILES),
    ),
    outputs=(
        tables.SAFE_AREA,
        operations.SCORING_MODEL,
        operations.MODEL_FIT,
        operations.FITTED_DRIVERS,
        _NOTICES,
    ),
    settings=("risk", "cleaning"),
    is_stateful=True,
    fits_reference=True,
)
FIT_REFERENCE = Stage(
    fit_reference,
    version=1,
    group="risk",
    inputs=(operations.PINNED_REFERENCE, operations.SCORING_MODEL, operations.MODEL_FIT),
    peer_inputs=(*DRIVER_TABLES, operations.COPIED_DRIVERS),
    outputs=(tables.GROUP_SILHOUETTES, operations.REFERENCE, operations.REFERENCE_FIT),
    is_stateful=True,
    fits_reference=True,
)
