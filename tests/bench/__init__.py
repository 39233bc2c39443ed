"""Benchmarks. They run outside CI, check that the work was done, and assert nothing about time."""
