"""Plans in which a work-item transforms one plane of its points at a time: those of the arithmetic `mixed`."""
