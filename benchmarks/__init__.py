"""Timing benchmarks on simulated fleets. `make benchmark` runs them all."""
