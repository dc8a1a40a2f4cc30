"""Run the benchmarks and print Markdown tables. Needs an otherwise idle machine."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import interfaces, scale

SUITES = {
    "paper": scale.benchmark_paper_fleet,
    "layouts": scale.benchmark_layouts,
    "peer": scale.benchmark_peer,
    "many": scale.benchmark_many_drivers,
    "long": scale.benchmark_long_driver,
    "cluster": scale.benchmark_cluster,
    "commands": interfaces.benchmark_commands,
    "formats": interfaces.benchmark_formats,
    "science": interfaces.benchmark_python_api,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument(
        "--size", type=float, default=1, help="scale factor of each fleet, e.g. 0.05"
    )
    parser.add_argument(
        "--keep", type=Path, help="a directory in which to keep and reuse the fleets"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = (arguments.keep or Path(temporary_directory)).resolve() / f"size-{arguments.size:g}"
        for name in arguments.suites or SUITES:
            print(f"\n## {SUITES[name].__doc__.removesuffix('.')}\n")
            print("| Case | Wall s | CPU s | Peak GB | |\n|---|--:|--:|--:|---|", flush=True)
            SUITES[name](root, arguments.size)
