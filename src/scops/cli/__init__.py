"""The `scops` command. Each module parses, calls and prints."""
