"""What `workspace.yaml` and `gg ui` load, for the data directory `$GG_DATA` or `./data`."""

from gg_pipeline.orchestration.definitions import build_standalone_definitions

defs = build_standalone_definitions()
