"""pytest-benchmark for the parts, in process: `make microbench`."""
