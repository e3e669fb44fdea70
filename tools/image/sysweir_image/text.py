# SPDX-License-Identifier: MIT
"""The text files that users write."""

from pathlib import Path

from .host import ImageError


def read_text(file: Path) -> str:
    try:
        text = file.read_text("utf-8-sig")
    except OSError as error:
        raise ImageError(f"{file}: {error.strerror}") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ImageError(f"{file}: not text in UTF-8: save it as UTF-8")
    return text
