"""The papers' experiments and benchmarks."""
