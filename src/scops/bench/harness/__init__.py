"""Runs workloads through every API of one device: check, warm up, time, check again."""
