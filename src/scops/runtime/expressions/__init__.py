"""Functions made at run time: `formula` parses, `code` writes OpenCL C, and `expression` and `table` offer it."""
