"""Plans in which a work-item holds whole points: those of the arithmetics `fp64` and `ntt`."""
