"""A simulated fleet whose truth is known: the demo's data and the tests' ground truth.

A `Driver` makes trips through a `City`, and a `Device` records them. `simulate_driver` gives one
driver's recording, `simulate_fleet` a whole fleet's with what was planted in it, and `write_fleet`
a data directory. For other layouts, combine `cast`, `simulate_driver` and `write_csv`.
"""

from gg_pipeline.simulation.city import City
from gg_pipeline.simulation.devices import Device
from gg_pipeline.simulation.drivers import BOLDNESS, FIRST_DAY, Driver
from gg_pipeline.simulation.fleet import Fleet, simulate_driver, simulate_fleet
from gg_pipeline.simulation.population import cast
from gg_pipeline.simulation.trip_truth import Truth, simulate_truth
from gg_pipeline.simulation.truth import simulate_dated_crashes
from gg_pipeline.simulation.writer import write_csv, write_fleet

__all__ = [
    "BOLDNESS",
    "FIRST_DAY",
    "City",
    "Device",
    "Driver",
    "Fleet",
    "Truth",
    "cast",
    "simulate_dated_crashes",
    "simulate_driver",
    "simulate_fleet",
    "simulate_truth",
    "write_csv",
    "write_fleet",
]
