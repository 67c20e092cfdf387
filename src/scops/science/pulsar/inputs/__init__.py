"""Reads the input files: Fermi's photons (FT1) and positions (FT2), and a pulsar's timing model (.par)."""
