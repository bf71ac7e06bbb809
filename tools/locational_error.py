"""Trueness, precision and RMSE of detections against a reference. See --help."""

import sys

from rail_det.cli import main, scoring

if __name__ == "__main__":
    sys.exit(main(program=scoring))
