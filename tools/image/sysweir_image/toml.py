# SPDX-License-Identifier: MIT
"""TOML whose mistakes are reported with their place, which tomllib does not keep."""

import contextlib
import difflib
import json
import os
import re
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from .host import ImageError

T = TypeVar("T")
Keys = tuple[str, ...]

_KINDS = {str: "a string", int: "a number", bool: "true or false", list: "a list", dict: "a table"}
_KEY = re.compile(r"""\s*(\[*)\s*((?:"(?:\\.|[^"])*"|'[^']*'|[\w\s.-])+?)\s*[=\]]""")


def _lines_of_keys(text: str) -> Iterator[tuple[Keys, int]]:
    table: Keys = ()
    for number, line in enumerate(text.splitlines(), 1):
        if not (match := _KEY.match(line)):
            continue
        with contextlib.suppress(tomllib.TOMLDecodeError):
            keys: Keys = ()
            nested: Any = tomllib.loads(f"{match[2]} = 0")
            while isinstance(nested, dict):
                ((key, nested),) = nested.items()
                keys += (key,)
            table = keys if match[1] else table
            yield (keys if match[1] else table + keys), number


def suggestion(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word.strip().lower(), known, 1)
    return f"did you mean '{close[0]}'?" if close else f"use one of {', '.join(sorted(known))}"


@dataclass(frozen=True)
class Node:
    """A value, or None where the key is absent."""

    value: Any
    keys: Keys
    file: Path
    source: str

    @classmethod
    def load(cls, file: Path) -> "Node":
        try:
            data = file.read_bytes()
            is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
            text = data.decode("utf-16" if is_wide else "utf-8-sig")
            text = text.replace("\r\n", "\n").replace("\r", "\n")
            return cls(tomllib.loads(text), (), file, text)
        except OSError as error:
            raise ImageError(f"{file}: {error.strerror}") from None
        except UnicodeError:
            raise ImageError(f"{file}: not text in UTF-8 or UTF-16") from None
        except tomllib.TOMLDecodeError as error:
            raise ImageError(f"{file}: not TOML: {error}") from None

    def refuse(self, problem: str) -> NoReturn:
        def shared(keys: Keys) -> int:
            pairs = enumerate(zip(keys, self.keys, strict=False))
            return next((i for i, (a, b) in pairs if a != b), min(len(keys), len(self.keys)))

        keys, line = max(_lines_of_keys(self.source), key=lambda k: shared(k[0]), default=((), 0))
        place = f"{self.file}:{line}" if shared(keys) else str(self.file)
        name = ".".join(k if re.fullmatch(r"[\w-]+", k) else json.dumps(k) for k in self.keys)
        raise ImageError(f"{place}: {name}: {problem}")

    def __getitem__(self, key: str) -> "Node":
        return Node(self.get(dict, {}).get(key), (*self.keys, key), self.file, self.source)

    def __bool__(self) -> bool:
        return self.value is not None

    def get(self, kind: type[T], default: T | None = None) -> T:
        """Without a default, the key must be there."""
        if self.value is None:
            return self.refuse(f"missing: give {_KINDS[kind]}") if default is None else default
        if type(self.value) is not kind:
            self.refuse(f"must be {_KINDS[kind]}, not {_KINDS.get(type(self.value), self.value)}")
        if kind is str and "\0" in str(self.value):
            self.refuse("must not hold a null character")
        return self.value

    def only(self, *known: str) -> "Node":
        for key in self.get(dict, {}):
            if key not in known:
                self[key].refuse(f"unknown key; {suggestion(key, known)}")
        return self

    def members(self) -> list[tuple[str, "Node"]]:
        return [(key, self[key]) for key in self.get(dict, {})]

    def items(self) -> list["Node"]:
        return [Node(item, self.keys, self.file, self.source) for item in self.get(list, [])]

    def strings(self) -> list[str]:
        return [item.get(str) for item in self.items()]

    def choice(self, what: str, known: Collection[str], default: str | None = None) -> str:
        word = self.get(str, default).strip()
        word = word if word in known else word.lower()
        if word not in known:
            self.refuse(f"unknown {what} '{word}'; {suggestion(word, known)}")
        return word

    def path(self) -> Path:
        """Of something on this machine, from the directory of the file."""
        path = self.file.parent / os.path.expanduser(self.get(str))
        if not path.exists():
            self.refuse(f"'{path}' does not exist")
        return path.resolve()
