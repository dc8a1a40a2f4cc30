"""Stages that compute trip features, compare the classifiers, and class each driver."""

from gg_pipeline import classification
from gg_pipeline.pipeline.stage import Partitioning, Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.schemas import classification as tables
from gg_pipeline.schemas.inputs import RATINGS
from gg_pipeline.schemas.operations import SAMPLE_SHARDS, TOMBSTONES
from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.schemas.retention import include_archives
from gg_pipeline.schemas.scores import DRIVER_SCORES


def summarize_accelerations(inputs: StageInputs) -> StageOutputs:
    """Measure each trip's mean and sudden accelerations and brakings."""
    trips = inputs.read_frame(CLEANED_TRIPS)
    return inputs.map_samples(
        ["recorded_at", "speed_mps", "longitudinal_g"],
        lambda samples: {
            tables.TRIP_ACCELERATIONS: classification.summarize_accelerations(samples, trips)
        },
    )


def compute_style_features(inputs: StageInputs) -> StageOutputs:
    """Combine each trip's accelerations, speeding and traffic into the classifiers' inputs."""
    summaries = map(inputs.read_frame, (tables.TRIP_ACCELERATIONS, tables.TRIP_VIOLATIONS, RATINGS))
    return {tables.STYLE_FEATURES.name: classification.build_style_features(*summaries)}


def select_training_set(inputs: StageInputs) -> StageOutputs:
    """Select the rated trips, and a sample of each rated driver's trips."""
    features, ratings = inputs.read_peers(tables.STYLE_FEATURES), inputs.read_peers(RATINGS)
    return {tables.STYLE_TRAINING.name: classification.build_training_set(features, ratings)}


def train_classifiers(inputs: StageInputs) -> StageOutputs:
    """Compare five classifiers against ratings.csv, and select one."""
    training, ratings = inputs.read_frame(tables.STYLE_TRAINING), inputs.read_peers(RATINGS)
    return classification.train_styles(training, ratings, inputs.workers.processes.map)


def classify_drivers(inputs: StageInputs) -> StageOutputs:
    """Class trips and drivers as calm, normal or aggressive, by the selected model."""
    return classification.classify_drivers(
        inputs.read_frame(tables.STYLE_FEATURES),
        inputs.read_peers(tables.STYLE_TRAINING),
        inputs.read_frame(tables.STYLE_SELECTION),
    )


def compare_styles_with_levels(inputs: StageInputs) -> StageOutputs:
    """Count the drivers of each style at each risk level."""
    styles, scores = inputs.read_frame(tables.DRIVING_STYLES), inputs.read_frame(DRIVER_SCORES)
    return {tables.STYLE_AGREEMENT.name: classification.compute_style_agreement(styles, scores)}


SUMMARIZE_ACCELERATIONS = Stage(
    summarize_accelerations,
    version=1,
    group="styles",
    inputs=(SAMPLE_SHARDS, CLEANED_TRIPS),
    outputs=(tables.TRIP_ACCELERATIONS,),
    partitioning=Partitioning.TRIP,
    cost_s=(0.001, 0.06),
)
COMPUTE_STYLE_FEATURES = Stage(
    compute_style_features,
    version=1,
    group="styles",
    inputs=(*include_archives(tables.TRIP_ACCELERATIONS, tables.TRIP_VIOLATIONS), RATINGS),
    outputs=(tables.STYLE_FEATURES,),
    partitioning=Partitioning.DRIVER,
)
SELECT_TRAINING_SET = Stage(
    select_training_set,
    version=1,
    group="styles",
    inputs=(TOMBSTONES,),
    peer_inputs=(tables.STYLE_FEATURES, RATINGS),
    outputs=(tables.STYLE_TRAINING,),
)
TRAIN_CLASSIFIERS = Stage(
    train_classifiers,
    version=1,
    group="styles",
    inputs=(tables.STYLE_TRAINING, TOMBSTONES),
    peer_inputs=(RATINGS,),
    outputs=(
        tables.STYLE_MODELS,
        tables.STYLE_CLASS_METRICS,
        tables.STYLE_CONFUSIONS,
        tables.STYLE_MODEL_TESTS,
        tables.STYLE_SELECTION,
        tables.RATER_AGREEMENT,
    ),
)
CLASSIFY_DRIVERS = Stage(
    classify_drivers,
    version=1,
    group="styles",
    inputs=(tables.STYLE_FEATURES, tables.STYLE_SELECTION),
    peer_inputs=(tables.STYLE_TRAINING,),
    outputs=(tables.DRIVING_STYLES, tables.TRIP_STYLES),
    partitioning=Partitioning.DRIVER,
)
COMPARE_STYLES_WITH_LEVELS = Stage(
    compare_styles_with_levels,
    version=1,
    group="styles",
    inputs=(tables.DRIVING_STYLES, DRIVER_SCORES),
    outputs=(tables.STYLE_AGREEMENT,),
)
