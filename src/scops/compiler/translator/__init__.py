"""The stages of `scops.compiler.translate`. Importing `preprocess` needs pcpp, and parsing needs libclang."""
