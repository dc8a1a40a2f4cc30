"""Wall time, CPU time and memory of a command, with all the processes that it starts."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class ResourceUsage:
    """Readings of (time, CPU seconds so far, resident bytes), and the output."""

    readings: list[tuple[float, float, int]]
    log: str

    @property
    def wall_s(self) -> float:
        """Seconds from the first reading to the last."""
        return self.readings[-1][0] - self.readings[0][0]

    @property
    def cpu_s(self) -> float:
        """User and system time."""
        return self.readings[-1][1] - self.readings[0][1]

    def print_row(self, case: str, remark: str = "") -> "ResourceUsage":
        """Print a table row."""
        peak_gb = max(reading[2] for reading in self.readings) / 1e9
        figures = f"{self.wall_s:.2f} | {self.cpu_s:.2f} | {peak_gb:.2f}"
        print(f"| {case} | {figures} | {remark} |", flush=True)
        return self


def measure_python(*command: object) -> ResourceUsage:
    """Run Python with the arguments `command`, and return its resource usage."""
    os.sync()
    readings = [(time.time(), 0.0, 0)]
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen([sys.executable, *map(str, command)], stdout=log, stderr=log)
        cpu_s: dict[int, float] = {}
        processes, listed_at = [process], 0.0
        while process.poll() is None:
            resident = 0
            with suppress(psutil.Error):
                if time.time() - listed_at > 0.5:
                    processes, listed_at = [process, *process.children(recursive=True)], time.time()
            for child in processes:
                with suppress(psutil.Error):
                    cpu_s[child.pid] = sum(child.cpu_times()[:2])
                    resident += child.memory_info().rss
            readings.append((time.time(), sum(cpu_s.values()), resident))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.01 if len(readings) < 100 else 0.05)
        readings.append((time.time(), sum(cpu_s.values()), 0))
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{output}")
    return ResourceUsage(readings, output)


def measure_command(*arguments: object) -> ResourceUsage:
    """Measure `gg` with `arguments`."""
    return measure_python("-m", "gg_pipeline", *arguments)


def measure_function(function: object, *arguments: object) -> ResourceUsage:
    """Measure a benchmark `function`, with string `arguments`, in a new process."""
    module, name = function.__module__, function.__name__
    return measure_python("-c", f"import sys, {module}; {module}.{name}(*sys.argv[1:])", *arguments)


def measure_run(data_directory: Path, *options: object) -> ResourceUsage:
    """Measure `gg run --no-reports`."""
    return measure_command("--verbose", "run", "--no-reports", "--data", data_directory, *options)


def measure_full_build(data_directory: Path, *options: object) -> ResourceUsage:
    """Measure `gg run --no-reports` from an empty store."""
    for output_name in ("store", "reports"):
        shutil.rmtree(data_directory / output_name, ignore_errors=True)
    (data_directory / "warehouse.duckdb").unlink(missing_ok=True)
    return measure_run(data_directory, *options)


def print_stage_rows(usage: ResourceUsage) -> None:
    """Print a row for each stage of a run that took a fiftieth of its time or more."""
    for name, text in re.findall(r"Ran (\w+) .* in ([\d.]+) s", usage.log):
        if float(text) > usage.wall_s / 50:
            print(f"| · `{name}` | {text} | | | |")
