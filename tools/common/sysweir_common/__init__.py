"""What sysweir-run, sysweir-image and the benchmarks share."""
