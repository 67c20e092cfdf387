"""A GIMPS client: work files, result lines, other programs' files and flags, and the loop that runs the workers."""
