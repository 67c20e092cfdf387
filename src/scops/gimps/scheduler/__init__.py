"""Runs the tasks of a work folder, or one from the command line, on the devices."""
