"""The FP64 engine: squaring by a weighted transform in two passes over memory."""
