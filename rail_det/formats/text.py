"""Open a text file in whichever of the usual encodings it was saved."""

import locale
import os
from pathlib import Path
from typing import TextIO

import charset_normalizer

from rail_det.errors import RailDetError

_SAMPLE_BYTES = 128 << 20
# What Excel and Notepad write. Offered every code page, the library takes short Western text for something else.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", locale.getpreferredencoding() if os.name == "nt" else "cp1252"]


def open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        match = charset_normalizer.from_bytes(
            file.read(_SAMPLE_BYTES), cp_isolation=_ENCODINGS, threshold=1
        ).best()
    if match is None:
        raise RailDetError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    return path.open(encoding=match.encoding.replace("utf_8", "utf_8_sig"), errors="replace")
