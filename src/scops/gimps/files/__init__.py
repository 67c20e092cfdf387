"""The files of a work folder: work lines, results, and the journal between them."""
