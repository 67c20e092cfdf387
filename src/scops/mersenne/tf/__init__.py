"""Trial factoring of 2^p - 1. search.py has the entry point."""
