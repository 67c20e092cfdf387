"""Traces what a step launches and copies, and times it on the device. The method is the same on every API."""
