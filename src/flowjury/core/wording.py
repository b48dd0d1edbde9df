"""Numbers as people say them."""

_SPANS = ((2 * 86400, 86400, "days"), (2 * 3600, 3600, "h"), (120, 60, "min"))
_SIZES = ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"))


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural * (count != 1)}"


def number(value: float) -> str:
    """Three significant digits, but every digit before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4):.3g}"


def duration(seconds: float) -> str:
    for least, length, unit in _SPANS:
        if seconds >= least:
            return f"{number(round(seconds / length, 1))} {unit}"
    return f"{number(seconds)} s"


def size(count: float) -> str:
    for least, name in _SIZES:
        if count >= least:
            return f"{number(count / least)} {name}"
    return f"{number(count)} bytes"
