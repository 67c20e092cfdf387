"""Arithmetic on Mersenne numbers on the host."""
