"""A survey's points on disk, by tile and with named columns."""
