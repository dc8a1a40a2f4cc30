"""Driving-style assessment from the G-G diagram."""

from importlib import import_module
from typing import TYPE_CHECKING

from gg_pipeline.exceptions import GGError, InputError, SettingsError

if TYPE_CHECKING:
    from gg_pipeline import classification, risk, simulation, visualization
    from gg_pipeline.api import Assessment, assess, compare
    from gg_pipeline.orchestration.definitions import build_definitions
    from gg_pipeline.risk.estimators import RiskMixture, SafeAreaEstimator

__all__ = [
    "Assessment",
    "GGError",
    "InputError",
    "RiskMixture",
    "SafeAreaEstimator",
    "SettingsError",
    "assess",
    "build_definitions",
    "classification",
    "compare",
    "risk",
    "simulation",
    "visualization",
]

_MODULES = {
    "Assessment": "api",
    "RiskMixture": "risk.estimators",
    "SafeAreaEstimator": "risk.estimators",
    "assess": "api",
    "build_definitions": "orchestration.definitions",
    "compare": "api",
}


def __getattr__(name: str) -> object:
    """Import a public name on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name not in _MODULES:
        return import_module(f"{__name__}.{name}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
