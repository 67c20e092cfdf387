"""Pollard's P-1 method for 2^p - 1. search.py has the entry points."""
