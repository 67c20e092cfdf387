"""The stages of `scops.compiler.translate`. Parsing needs libclang, and preprocessing does not."""
