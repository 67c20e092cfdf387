"""The file of a PRP proof, and the residues that it is built from."""
