"""Reads the files of BOINC's and Folding@home's clients, and says how their tasks went. Nothing here writes a file."""
