# SPDX-License-Identifier: MIT
"""Text files as editors save them."""

import codecs
from pathlib import Path

from .host import ImageError


def read_text(file: Path, errors: str = "strict") -> str:
    """Without a byte order mark, and with plain line ends."""
    try:
        data = file.read_bytes()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_wide else "utf-8-sig", errors)
    except OSError as error:
        raise ImageError(f"{file}: {error.strerror}") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ImageError(f"{file}: not text in UTF-8, or in UTF-16 with its mark: save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
