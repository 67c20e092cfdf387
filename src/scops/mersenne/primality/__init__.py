"""The PRP and Lucas-Lehmer tests, Certs, and the building and verifying of proofs."""
