"""Benchmarks. Each module with a `run()` is one, and prints its figures beside its peer's."""
