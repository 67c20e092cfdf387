"""Times launches and plans, and remembers the fastest."""
