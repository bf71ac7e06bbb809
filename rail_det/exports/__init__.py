"""A register in the formats of GIS, CAD and BIM."""
