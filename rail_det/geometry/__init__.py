"""Frames, lines, boxes and grids. Nothing here reads or writes a file."""
