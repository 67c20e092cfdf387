"""Molecular dynamics as a measure of a card: `fold`, `qualify`, and the experiments of `explain fold`."""
