"""Public benchmarks, in the layouts in which they are distributed."""
