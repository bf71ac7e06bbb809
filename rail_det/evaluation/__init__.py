"""Scores. These know results and references, and no model."""
