# SPDX-License-Identifier: MIT
"""TOML whose mistakes are reported with their place, which tomllib does not keep."""

import contextlib
import difflib
import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from .host import ImageError
from .text import read_text

T = TypeVar("T")
Keys = tuple[str, ...]

_KINDS = {str: "a string", int: "a number", bool: "true or false", list: "a list", dict: "a table"}
_KEY = re.compile(r"""\s*(\[*)\s*((?:"(?:\\.|[^"])*"|'[^']*'|[\w\s.-])+?)\s*[=\]]""")


def _lines_of_keys(text: str) -> Iterator[tuple[Keys, int]]:
    table: Keys = ()
    for number, line in enumerate(text.split("\n"), 1):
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


def _hint(text: str, complaint: str) -> str:
    """tomllib gives only a column, where the mistake may be hard to see."""
    if not (place := re.search(r"line (\d+), column (\d+)", complaint)):
        return ""
    rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]
    if not rest[:1].isascii():
        name = unicodedata.name(rest[0], "not ASCII").lower()
        return f": U+{ord(rest[0]):04X} ({name}) stands there; retype it in ASCII"
    if word := re.match(r"(?i)(true|false)\b", rest):
        return "" if word[0].islower() else f": write {word[0].lower()} in lower case"
    return ""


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
        text = read_text(file)
        try:
            return cls(tomllib.loads(text), (), file, text)
        except tomllib.TOMLDecodeError as error:
            raise ImageError(f"{file}: not TOML: {error}{_hint(text, str(error))}") from None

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
            self.refuse(f"unknown {what} {word!r}; {suggestion(word, known)}")
        return word

    def path(self) -> Path:
        """Of something on this machine, from the directory of the file."""
        if not self.get(str):
            self.refuse("must not be empty")
        path = self.file.parent / os.path.expanduser(self.get(str))
        if not path.exists():
            self.refuse(f"'{path}' does not exist")
        return path.resolve()
