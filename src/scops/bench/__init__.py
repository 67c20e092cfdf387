"""The suite, its statistics and verdicts, and the tools that explain and show them."""
