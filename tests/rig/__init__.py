"""What the Python tests and benchmarks share: the binary, its tables, an AWS emulator and the module applied to it."""
