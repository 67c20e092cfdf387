"""Checks and queues kernel launches, singly or in batches."""
