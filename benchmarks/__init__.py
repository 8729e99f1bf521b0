"""The benchmark. Run `scripts/benchmark --help`."""
