"""Reads the files that people bring, and writes them again with other text in them."""
