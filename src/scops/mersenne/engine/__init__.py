"""Engines that square mod 2^p - 1, and how one is chosen, checked and watched."""
