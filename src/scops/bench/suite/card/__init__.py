"""The suite's transfers, overheads and tests of the card itself."""
