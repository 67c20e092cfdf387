"""Trial factoring."""
