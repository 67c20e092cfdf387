"""Devices, programs, arrays, batches and timers, alike on every API."""
