"""Simulated surveys: scenes, assets and scanners that compose freely."""
