"""A search for continuous gravitational waves by the F-statistic (Jaranowski, Krolak and Schutz 1998)."""
