"""The client of PrimeNet and mersenne.ca. docs/reference/primenet.md describes what it sends, and when."""
