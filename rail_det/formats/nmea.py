"""Positions from NMEA 0183 sentences."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pynmea2

from rail_det.formats.cells import DAY_S
from rail_det.formats.tables import MOST_BYTES_THINNED, ROWS_THINNED, check_size
from rail_det.formats.text import open_text

_SENTENCE = re.compile(r"\$[A-Z]{2}(?:GGA|RMC|GNS|GLL|GST),\S*")  # a logger may put its own time in front
_SAMPLE_BYTES = 1 << 16
_BYTES_AN_EPOCH = 150  # at least, with its sentences about satellites


def is_nmea(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_SENTENCE.search(file.read(_SAMPLE_BYTES).replace(b"\0", b"").decode("latin-1")))


def read_nmea(path: Path) -> np.ndarray:
    """Rows of seconds, longitude, latitude, and the standard deviation per axis in metres or NaN.

    A sentence with a wrong checksum or without a fix is skipped. A long log is thinned evenly.
    """
    check_size(path, MOST_BYTES_THINNED)
    stride, rows, epoch, clock = 1 + path.stat().st_size // _BYTES_AN_EPOCH // ROWS_THINNED, [], -1, None
    with open_text(path) as file:
        for found in filter(None, map(_SENTENCE.search, file)):
            with suppress(ValueError, TypeError, AttributeError):  # pynmea2's own errors are ValueErrors
                sentence = pynmea2.parse(found[0])
                time = sentence.timestamp
                seconds = time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
                if seconds != clock:
                    epoch, clock = epoch + 1, seconds
                    rows += [[seconds, np.nan, np.nan, np.nan]] * (epoch % stride == 0)
                if epoch % stride:
                    continue
                if sentence.sentence_type == "GST":
                    rows[-1][3] = np.hypot(sentence.std_dev_latitude, sentence.std_dev_longitude) / np.sqrt(2)
                elif sentence.lat and sentence.lon and getattr(sentence, "is_valid", True):
                    rows[-1][1:3] = sentence.longitude, sentence.latitude
    table = np.array(rows, float).reshape(-1, 4)
    table[:, 0] = np.unwrap(table[:, 0], period=DAY_S)
    return table[np.isfinite(table[:, 1])]
