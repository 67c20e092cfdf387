"""What a run found: its model, file, statistics, verdicts and text."""
