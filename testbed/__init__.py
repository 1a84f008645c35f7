"""Mock devices, generated inputs and a browser, which tests and benchmarks share. Not in the wheel."""
