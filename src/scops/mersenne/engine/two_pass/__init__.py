"""Squaring by a weighted transform in two passes over memory."""
