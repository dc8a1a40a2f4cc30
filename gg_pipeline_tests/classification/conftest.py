import pytest

from gg_pipeline.classification import classifiers, protocols


@pytest.fixture
def first_settings_only(monkeypatch):
    """One setting a model, and a small forest, for tests that are not about tuning."""

    def thinned(data):
        build_grids = {model: grid[:1] for model, grid in classifiers.build_grids(data).items()}
        return build_grids | {"rf": [build_grids["rf"][0] | {"trees": 10}]}

    monkeypatch.setattr(protocols, "build_grids", thinned)
