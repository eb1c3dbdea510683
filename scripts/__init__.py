"""Set-up, the demo and the benchmarks. None of this is installed with corral."""
