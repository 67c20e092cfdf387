"""The files and flags of other GIMPS programs."""
