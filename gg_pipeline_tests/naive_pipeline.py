"""Zhu et al.'s assessment in plain pandas and scikit-learn, sharing no code with the product.

It is the tests' oracle, written for clarity with each library's ordinary calls.
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from kneed import KneeLocator
from scipy import ndimage
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import BallTree
from sklearn.preprocessing import StandardScaler

AXES = ["lateral_g", "longitudinal_g"]
POSITION = ["latitude", "longitude"]
CELL_G = 0.01
MAX_G = 1.2
SAFE_SHARE = 0.95
MAX_COMPONENTS = 30
VARIANCE_FLOOR_G2 = 0.005**2
INTERSECTION_RADIUS_M = 35
EARTH_RADIUS_M = 6_371_008.8
GRAVITY_MPS2 = 9.80665


def compute_naive_scores(samples):
    """Scores from a frame of driver_id, lateral_g and longitudinal_g, for three drivers or more.

    One row per driver, sorted: driver_id, risky_share, instability_g, components, risk_index,
    risk_level, score.
    """
    return assess_samples(samples)[0]


def run_naive_pipeline(directory, junctions=None):
    """Scores and hotspots, as two frames, from `recordings/<driver_id>/**/*.csv` in `directory`.

    `junctions` has latitude_deg and longitude_deg. By default they come from `roads/*.geojson`.
    """
    directory = Path(directory)
    drivers = sorted(path for path in (directory / "recordings").iterdir() if path.is_dir())
    samples = pd.concat(
        [clean_rows(read_driver(path)).assign(driver_id=path.name) for path in drivers],
        ignore_index=True,
    )
    scores, risky = assess_samples(samples)
    return scores, find_hotspots(
        risky, read_junctions(directory) if junctions is None else junctions
    )


def read_driver(directory):
    rows = pd.concat(map(pd.read_csv, sorted(directory.rglob("*.csv"))), ignore_index=True)
    rows["timestamp"] = pd.to_datetime(rows["timestamp"], format="ISO8601", utc=True)
    return rows


def read_junctions(directory):
    """The vertices where three or more street segments meet."""
    arms = Counter()
    for path in sorted(directory.glob("roads/*.geojson")):
        for street in json.loads(path.read_text())["features"]:
            line = [tuple(vertex) for vertex in street["geometry"]["coordinates"]]
            arms.update(line[:-1] + line[1:])
    vertices = [vertex for vertex, count in arms.items() if count >= 3]
    return pd.DataFrame(vertices, columns=["longitude_deg", "latitude_deg"])


def clean_rows(rows):
    """One row per second of driving, with each trip's offsets and impossible values removed."""
    rows = rows.groupby(rows["timestamp"].dt.floor("s")).mean(numeric_only=True)
    gap_s = rows.index.to_series().diff().dt.total_seconds()
    if "lateral_g" not in rows:
        speed_mps = rows["speed_kmh"] / 3.6
        turn_rad = np.radians((rows["heading_deg"].diff() + 180) % 360 - 180)
        rows["lateral_g"] = (-speed_mps * turn_rad / GRAVITY_MPS2).where(gap_s == 1)
        rows["longitudinal_g"] = (speed_mps.diff() / GRAVITY_MPS2).where(gap_s == 1)
    rows["trip"] = (gap_s > 300).cumsum()
    moving = rows["speed_kmh"].rolling(3, center=True, min_periods=1).max() > 1
    rows = rows[moving & (np.hypot(rows["lateral_g"], rows["longitudinal_g"]) <= MAX_G)].copy()
    rows[AXES] -= rows.groupby("trip")[AXES].transform("mean")
    return rows[POSITION + AXES]


def assess_samples(samples):
    """The scores, and the risky samples with their patterns."""
    samples = samples.dropna(subset=AXES).astype(dict.fromkeys(AXES, float))
    samples["risky"] = outside_safe_area(samples[AXES].to_numpy())
    drivers, labelled = [], []
    for driver_id, own in samples.groupby("driver_id", observed=True):
        risky = own[own["risky"]]
        points = risky[AXES].to_numpy()
        components, severity_g = 0, np.linalg.norm(points, axis=1).sum()
        if len(points) > 1:
            mixture = choose_mixture(points)
            components, severity_g = mixture.n_components, compute_severity(mixture)
            patterns = np.array([name_pattern(*centre) for centre in mixture.means_])
            labelled.append(risky.assign(pattern=patterns[mixture.predict(points)]))
        drivers.append(
            {
                "driver_id": driver_id,
                "risky_share": own["risky"].mean(),
                "instability_g": np.linalg.norm(own[AXES] - own[AXES].mean(), axis=1).mean(),
                "components": components,
                "risk_index": own["risky"].mean() * severity_g,
            }
        )
    scores = pd.DataFrame(drivers)
    scores["risk_level"], safest = risk_levels(scores[["risky_share", "instability_g"]])
    baseline = scores.loc[safest, "risk_index"].mean()
    scores["score"] = (100 * baseline / scores["risk_index"]).clip(upper=100).fillna(100)
    return scores, pd.concat(labelled)


def outside_safe_area(points):
    """Equations 1-4: the densest cells, as one piece with no holes, hold 95% of the samples."""
    cells = np.rint(points / CELL_G).astype(int)
    cells -= cells.min(axis=0)
    counts = np.zeros(cells.max(axis=0) + 1)
    np.add.at(counts, tuple(cells.T), 1)
    density = ndimage.gaussian_filter(counts, 1.5, mode="constant")
    safe = np.zeros(counts.shape, dtype=bool)
    for level in np.sort(density, axis=None)[::-1]:
        pieces, _ = ndimage.label(density >= level)
        larger = ndimage.binary_fill_holes(pieces == pieces.flat[density.argmax()])
        if counts[larger].sum() > SAFE_SHARE * len(points):
            break
        safe = larger
    return ~safe[tuple(cells.T)]


def risk_levels(features):
    """Equation 6: each driver's level, and the index of the drivers in the safest group."""
    grouped = features
    while True:
        scaler = StandardScaler().fit(grouped)
        labels = cluster_with_ward(scaler.transform(grouped))
        alone = np.bincount(labels)[labels] == 1
        if not alone.any():
            break
        grouped = grouped[~alone]
    centres = grouped.groupby(labels).mean().sort_values("risky_share")
    if len(centres) == 1:
        return "ungrouped", grouped.index
    names = pd.Series(["low", *["medium"] * (len(centres) - 2), "high"], index=centres.index)
    offsets = scaler.transform(features)[:, None] - scaler.transform(centres)
    group = pd.Series(centres.index[np.linalg.norm(offsets, axis=2).argmin(axis=1)], features.index)
    group[grouped.index] = labels
    return group.map(names), grouped.index[labels == centres.index[0]]


def cluster_with_ward(points):
    """Ward's clustering into the 2-6 groups with the best silhouette."""
    candidates = [
        AgglomerativeClustering(groups, linkage="ward").fit_predict(points)
        for groups in range(2, min(6, len(points) - 1) + 1)
    ]
    one_group = np.zeros(len(points), dtype=int)
    return max(candidates, key=lambda labels: silhouette_score(points, labels), default=one_group)


def sweep_mixtures(points):
    """Equations 7-8: a mixture of each size, from 1 component to 30."""
    return [
        GaussianMixture(size, reg_covar=VARIANCE_FLOOR_G2, random_state=0).fit(points)
        for size in range(1, min(MAX_COMPONENTS, len(np.unique(points, axis=0))) + 1)
    ]


def choose_mixture(points):
    """The smallest mixture from the BIC's knee on that keeps 95% of the mean magnitude."""
    mixtures = sweep_mixtures(points)
    bic = [mixture.bic(points) for mixture in mixtures]
    knee = None
    if len(bic) > 2:
        knee = KneeLocator(range(len(bic)), bic, curve="convex", direction="decreasing").knee
    candidates = mixtures[np.argmin(bic) if knee is None else knee :]
    target_g = 0.95 * np.linalg.norm(points, axis=1).mean()
    return next(
        (m for m in candidates if compute_severity(m) >= target_g),
        max(candidates, key=compute_severity),
    )


def compute_severity(mixture):
    """The sum in equation 9, in g."""
    return mixture.weights_ @ np.linalg.norm(mixture.means_, axis=1)


def name_pattern(lateral_g, longitudinal_g):
    """Table III."""
    side = "left" if lateral_g > 0 else "right"
    pedal = "acceleration" if longitudinal_g > 0 else "braking"
    if abs(lateral_g) <= 0.05:
        return pedal
    return f"{side}_cornering" if abs(longitudinal_g) <= 0.03 else f"{side}_turn_{pedal}"


def find_hotspots(risky, junctions):
    """Per driver and pattern, the busiest junctions that hold half the samples at junctions."""
    positions = junctions[["latitude_deg", "longitude_deg"]].reset_index(drop=True)
    risky = risky.dropna(subset=POSITION)
    tree = BallTree(np.radians(positions), metric="haversine")
    angle, nearest = tree.query(np.radians(risky[POSITION]))
    near = risky.assign(junction=nearest[:, 0])
    near = near[angle[:, 0] * EARTH_RADIUS_M <= INTERSECTION_RADIUS_M]
    share = near.groupby(["driver_id", "pattern"])["junction"].value_counts(normalize=True)
    before = share.groupby(["driver_id", "pattern"]).cumsum() - share
    return share[before < 0.5].reset_index(name="share").join(positions, on="junction")
