"""`scops diff`: two sets of results side by side, and what explains each difference."""
