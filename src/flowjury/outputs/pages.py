"""The one template environment. Every value is escaped unless it is wrapped in `Markup`."""

from collections.abc import Mapping
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from flowjury.core.text import printable


@cache
def environment() -> Environment:
    """Templates live in `templates/`; a self-contained page extends `base.html`."""
    pages = Environment(
        loader=PackageLoader("flowjury.outputs"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["thousands"] = "{:,}".format
    pages.filters["percent"] = lambda share, digits=1: f"{share:.{digits}%}"
    return pages


def render(template: str, values: Mapping[str, object]) -> str:
    return environment().get_template(template).render(values)


def _shown(value: object) -> object:
    """Escaping leaves direction overrides alone, and they can make text read as other text."""
    if type(value) is not str:
        return value
    return "\n".join(printable(line) for line in value.split("\n"))
