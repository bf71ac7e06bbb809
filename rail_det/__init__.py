"""Turn a laser scan from a train into a register of railway assets."""

__version__ = "0.2.0"
