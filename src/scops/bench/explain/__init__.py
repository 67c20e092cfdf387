"""Names what limits a workload, by experiment."""
