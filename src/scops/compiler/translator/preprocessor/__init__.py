"""C's preprocessor: directives, macros and the conditions of #if."""
