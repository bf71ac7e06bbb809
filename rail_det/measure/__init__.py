"""Measure a candidate on its unthinned points, whichever model found it."""
