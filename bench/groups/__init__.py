"""One module for each group of benchmarks, with `figures(work)`."""
