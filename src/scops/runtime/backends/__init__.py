"""One small module for each API, behind one protocol."""
