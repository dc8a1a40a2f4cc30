"""Stage declarations, the staleness rule, and the executors that run stages."""
