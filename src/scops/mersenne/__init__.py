"""Squaring modulo 2^p - 1, the primality tests built on it, and factoring."""
