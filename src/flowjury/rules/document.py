"""A TOML file whose tables know their lines, so that a fault can be refused by line."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from flowjury.core.errors import InputError
from flowjury.rules.lists import read_text

MAX_RULES_BYTES = 4 << 20
MAX_KEY_DOTS = 16  # tomllib's time is quadratic in them

Value = TypeVar("Value")
Place = tuple[str | int, ...]

_STRING = r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*\''''
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|[\[\]{{}}\n]", re.DOTALL)
_LONG_KEY = re.compile(rf"^[ \t\[]*+(?:[\w\"' -]++\.){{{MAX_KEY_DOTS}}}", re.MULTILINE)


def unknown(what: str, word: str, choices: Collection[str]) -> str:
    """The message for a word that is not among the choices."""
    close = get_close_matches(word[:80].lower(), choices, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"known: {', '.join(choices) or 'none'}"
    return f"unknown {what} {word[:80]!r}; {hint}"


@dataclass(frozen=True)
class Table:
    path: Path
    values: Mapping[str, Any]
    place: Place
    lines: Mapping[Place, int]

    def line(self, key: str | None = None) -> int:
        """The line of a key, or else of the nearest table around it."""
        place = self.place if key is None else (*self.place, key)
        while place not in self.lines:
            place = place[:-1]
        return self.lines[place]

    def fault(self, cause: str, key: str | None = None) -> InputError:
        return InputError(self.path, cause, self.line(key))

    def only(self, what: str, keys: Collection[str]) -> None:
        for key in self.values:
            if key not in keys:
                raise self.fault(unknown(what, key, keys), key)

    def get(self, key: str, parse: Callable[[Any], Value]) -> Value | None:
        """The value of an optional key. `parse` raises ValueError with the cause."""
        if key not in self.values:
            return None
        try:
            return parse(self.values[key])
        except ValueError as error:
            raise self.fault(f"{key}: {error}", key) from error

    def need(self, key: str, parse: Callable[[Any], Value]) -> Value:
        value = self.get(key, parse)
        if value is None:
            raise self.fault(f'this rule needs {key} = "..."')
        return value

    def table(self, key: str) -> "Table":
        values = self.values.get(key, {})
        if not isinstance(values, dict):
            raise self.fault(f"{key} must be a table, as in [thresholds.beacon]", key)
        return Table(self.path, values, (*self.place, key), self.lines)

    def tables(self, key: str) -> list["Table"]:
        items = self.values.get(key, [])
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self.fault(f"start each {key} rule with [[{key}]], in double brackets", key)
        return [
            Table(self.path, item, (*self.place, key, index), self.lines)
            for index, item in enumerate(items)
        ]


def read_document(path: Path) -> Table:
    text = read_text(path, MAX_RULES_BYTES)
    if long_key := _LONG_KEY.search(text):
        line = text.count("\n", 0, long_key.start()) + 1
        raise InputError(path, "this key has too many dots", line)
    try:
        return Table(path, tomllib.loads(text), (), _lines(text))
    except RecursionError as error:
        raise InputError(path, "brackets are nested too deeply") from error
    except ValueError as error:
        cause, _, position = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", position)
        line = int(found[1]) if found else text.rstrip().count("\n") + 1
        written = text.split("\n")[line - 1]
        hint = _hint(written)
        raise InputError(
            path, f"not valid TOML: {cause} in {written[:80]!r}{hint}", line
        ) from error


def _hint(written: str) -> str:
    if "\xa0" in written:
        return "; replace the no-break space with a plain one"
    if "\\" in written:
        return "; text with a backslash goes in single quotes"
    return "; text and addresses go in straight quotes" if "=" in written else ""


def _lines(text: str) -> dict[Place, int]:
    """Where each table and key of a valid document starts. tomllib keeps no positions."""
    lines: dict[Place, int] = {(): 1}
    counts: Counter[Place] = Counter()
    table: Place = ()
    for line, statement in _statements(text):
        node: Any = tomllib.loads(statement)
        place = () if statement.startswith("[") else table
        while isinstance(node, dict) and len(node) == 1:
            [(key, node)] = node.items()
            place = (*place, key)
            lines.setdefault(place, line)
        if statement.startswith("[["):
            table = (*place, counts[place])
            counts[place] += 1
            lines[table] = line
        elif statement.startswith("["):
            table = place
    return lines


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Cut a document at each newline that is outside strings and brackets."""
    start, depth, line = 0, 0, 1
    for token in _TOKEN.finditer(text + "\n"):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token[0] == "\n" and depth == 0:
            statement = text[start : token.end()]
            yield line, statement.lstrip()
            start, line = token.end(), line + statement.count("\n")
