# SPDX-License-Identifier: MIT
"""Text files as editors save them."""

import codecs
from pathlib import Path

from .host import ImageError

#: UTF-32 comes first, because one of its marks begins with UTF-16's.
_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}


def _encoding(data: bytes) -> str:
    for marks, encoding in _MARKS.items():
        if data.startswith(marks):
            return encoding
    # Without a mark, the first character tells: it is ASCII in every format that we read.
    if len(data) > 1 and 0 in data[:2]:
        return "utf-16-le" if data[0] else "utf-16-be"
    return "utf-8"


def read_text(file: Path, errors: str = "strict") -> str:
    """Without byte order marks at its start, and with plain line ends."""
    try:
        data = file.read_bytes()
        text = data.decode(_encoding(data), errors)
    except OSError as error:
        raise ImageError(f"{file}: {error.strerror}") from None
    except UnicodeError:
        raise ImageError(f"{file}: not text in UTF-8 or UTF-16: save it as UTF-8") from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
