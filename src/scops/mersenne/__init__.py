"""Squaring modulo 2^p - 1, and the primality tests built on it."""
