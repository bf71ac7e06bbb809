"""Adapt the default model to one line."""
