"""The suite's applications: whole jobs, of the kinds that people run."""
