"""Benchmarks and experiments, which the service never imports."""
