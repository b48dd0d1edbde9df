"""Writing rules as TOML. No text, however hostile, can leave its quotes."""

from collections.abc import Mapping, Sequence
from datetime import date

Texts = str | Sequence[str] | None
Ports = int | Sequence[int] | None
_Value = str | int | date | Sequence[str | int] | None


def allow_rule(
    *,
    reason: str,
    host: Texts = None,
    peer: Texts = None,
    name: Texts = None,
    port: Ports = None,
    proto: Texts = None,
    kind: Texts = None,
    expires: date | None = None,
) -> str:
    """An `[[allow]]` table that ends in a newline, ready to append to a rules file."""
    where = {"kind": kind, "host": host, "peer": peer, "name": name, "port": port, "proto": proto}
    return _table("allow", {**where, "reason": reason, "expires": expires})


def label_rule(
    *,
    label: str,
    detail: str | None = None,
    host: Texts = None,
    peer: Texts = None,
    port: Ports = None,
    proto: Texts = None,
    since: date | None = None,
    until: date | None = None,
    default: bool = False,
) -> str:
    """A `[[label]]` table. Flows that start at `since` or at `until` are included."""
    where = {"host": host, "peer": peer, "port": port, "proto": proto}
    when = {"since": since, "until": until}
    what = {"label": label, "detail": detail or None, "default": default or None}
    return _table("label", {**where, **when, **what})


def _table(sort: str, values: Mapping[str, _Value]) -> str:
    pairs = (f"{key} = {_toml(value)}\n" for key, value in values.items() if value is not None)
    return f"[[{sort}]]\n{''.join(pairs)}"


def _toml(value: _Value) -> str:
    if isinstance(value, str):
        plain = value.isprintable() and '"' not in value and "\\" not in value
        return f'"{value if plain else "".join(map(_escaped, value))}"'
    if isinstance(value, date):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, Sequence):
        return f"[{', '.join(map(_toml, value))}]"
    return str(value).lower()


def _escaped(char: str) -> str:
    if char in '"\\':
        return f"\\{char}"
    if char.isprintable():
        return char
    code = 0xFFFD if 0xD800 <= ord(char) <= 0xDFFF else ord(char)  # TOML has no lone surrogates
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"
