"""Simulated G-G points, and the steps from samples to scores without the pipeline's engine."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from gg_pipeline import risk
from gg_pipeline.preprocessing import clean_rows, thin_samples
from gg_pipeline.risk.signal_quality import SIGNAL_COLUMNS
from gg_pipeline.settings import CleaningSettings, RiskSettings
from gg_pipeline.simulation import simulate_driver

SETTINGS = RiskSettings()
FAST_SETTINGS = RiskSettings(max_components=10)
MONDAY = np.datetime64("2025-03-03T08:00:00", "us")


class _Trips:
    """Holds a frame in another's `attrs`, which pandas would otherwise copy and compare."""

    def __init__(self, rows):
        self.rows = rows

    def __deepcopy__(self, _):
        return self


def build_samples(points_g, trip_s=1200, speed_mps=15.0, trips_per_week=7):
    trip_index, second = np.divmod(np.arange(len(points_g)), trip_s)
    elapsed_s = trip_index * (7 * 86_400 // trips_per_week) + second
    trip_ids = [f"{index:05}" for index in range(trip_index.max(initial=0) + 1)]
    return pd.DataFrame(
        {
            "trip_id": pd.Categorical.from_codes(trip_index, trip_ids),
            "recorded_at": pd.to_datetime(MONDAY + elapsed_s * 10**6, utc=True),
            "speed_mps": np.full(len(second), speed_mps, dtype=np.float32),
            "lateral_g": np.asarray(points_g, dtype=np.float32)[:, 0],
            "longitudinal_g": np.asarray(points_g, dtype=np.float32)[:, 1],
            "utc_offset_s": np.zeros(len(second), dtype=np.int32),
        }
    ).assign(latitude_deg=np.nan, longitude_deg=np.nan)


def simulate_samples(
    boldness, seed, trips=6, trip_s=1200, shape="laplace", trip_spread=0.0, hold_s=1, **layout
):
    """Draw points that each last `hold_s`. `boldness` is a scalar or one value per trip."""
    random = np.random.default_rng(seed)
    points = getattr(random, shape)(size=(trips * trip_s // hold_s, 2)).repeat(hold_s, axis=0)
    scale = np.repeat(boldness * random.lognormal(0, trip_spread, trips), trip_s)
    return build_samples(points * scale[:, None] * [0.04, 0.05], trip_s, **layout)


def declare_signal(samples, **signal):
    """Return `samples` as if cleaning had found this `signal` in each of their trips."""
    trips = list_trips({"": samples}).drop(columns="driver_id").assign(**signal)
    samples = samples.copy()
    samples.attrs["trips"] = _Trips(trips)
    return samples


def simulate_point_fleet(boldnesses, seed=0, **options):
    return {
        f"d{index:03}": simulate_samples(boldness, [seed, index], **options)
        for index, boldness in enumerate(boldnesses)
    }


def join_samples(fleet):
    codes = np.repeat(np.arange(len(fleet)), [len(samples) for samples in fleet.values()])
    samples = pd.concat(fleet.values(), ignore_index=True)
    return samples.assign(driver_id=pd.Categorical.from_codes(codes, list(fleet)))


def build_profiles(fleet):
    return risk.profile_drivers(risk.profile_trips(join_samples(fleet)))


def list_trips(fleet):
    """Return the cleaned trips of `clean_recording`, or else those of a perfect recorder."""
    perfect = dict.fromkeys(SIGNAL_COLUMNS, 0.0) | {
        "slow_channels": None,
        "slow_interval_s": np.nan,
    }
    return pd.concat(
        pd.DataFrame(
            samples.attrs["trips"].rows
            if samples.attrs
            else {"trip_id": samples["trip_id"].unique(), **perfect}
        ).assign(driver_id=driver_id)
        for driver_id, samples in fleet.items()
    ).astype({"driver_id": "str", "trip_id": "str"})


def assess(fleet, settings=FAST_SETTINGS, reference=None):
    samples, trips = join_samples(fleet), list_trips(fleet)
    trip_profiles = risk.profile_trips(samples)
    profiles = risk.profile_drivers(trip_profiles)
    fit_settings = risk.ReferenceSettings.from_sections(settings, CleaningSettings())
    if reference:
        model = reference.get_scoring_model(fit_settings)
    else:
        described = trip_profiles.merge(trips[["driver_id", "trip_id", *SIGNAL_COLUMNS]])
        model = risk.fit_scoring_model(
            profiles, described.assign(has_samples=True), samples.merge, thin_samples, fit_settings
        )
    area = model.safe_area
    risky_samples, calibrations = risk.extract_risky_samples(samples, trips, model)
    thresholds = risk.Thresholds.from_settings(settings)
    totals, bands = risk.sum_risky_samples(trip_profiles, calibrations, risky_samples, thresholds)
    features = risk.compute_driver_features(profiles, totals)
    mixtures = risk.fit_mixtures(risky_samples, settings.max_components)
    inputs = risk.DriverTables(features, totals, bands, *mixtures)
    tables = inputs._asdict() | {"trip_profiles": trip_profiles, "risky_samples": risky_samples}
    if reference is None:
        reference, tables["group_silhouettes"] = risk.fit_reference(model, inputs)
    scored = risk.score_drivers(reference, inputs, settings)
    tables |= {table.name: rows for table, rows in scored.items()}
    scores = tables["driver_scores"]
    gmms = risk.name_components(mixtures[0], reference.thresholds if reference else thresholds)
    tables |= {
        "driver_gmms": gmms,
        "risk_components": risk.compute_risk_components(gmms),
        "risk_groups": risk.summarize_risk_groups(scores, features, reference),
    }
    return SimpleNamespace(
        area=area, reference=reference, inputs=inputs, tables=tables, scores=scores, **tables
    )


def clean_recording(recording):
    raw = recording.rename(columns={"latitude": "latitude_deg", "longitude": "longitude_deg"})
    raw["recorded_at"] = pd.to_datetime(raw["timestamp"], utc=True).dt.as_unit("us")
    if "speed_kmh" in raw:
        raw["speed_mps"] = raw["speed_kmh"] / 3.6
    return clean_raw_rows(raw)


def clean_raw_rows(raw):
    samples, trips, _ = clean_rows(raw.reset_index(drop=True), CleaningSettings())
    samples.attrs["trips"] = _Trips(trips[["trip_id", *SIGNAL_COLUMNS]])
    return samples


def simulate_cleaned_fleet(drivers, city, seed=0, **amount):
    return {
        driver.driver_id: clean_recording(simulate_driver(driver, city, seed=seed, **amount))
        for driver in drivers
    }


def compute_safe_share(result):
    features = result.driver_features
    return 1 - np.average(features["risky_share"], weights=features["seconds"])
