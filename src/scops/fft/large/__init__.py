"""Batches of long FFTs of complex floats, in one to three passes over memory."""
