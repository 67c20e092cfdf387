"""HTML in which every string is text, unless it came from here."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from scops.bench.wording import one_line


class Html(str):
    """Markup that is already escaped."""


Content: TypeAlias = "str | Iterable[Content] | None"
_VOID = {"img", "link", "meta"}


def tag(name: str, /, *content: Content, **attributes: str | int | None) -> Html:
    """`name` is as in CSS: "p.note" is a p of the class note. An underscore in an attribute's name is a hyphen."""
    element, *classes = name.split(".")
    attributes = {"class": " ".join(filter(None, classes)) or None, **attributes}
    given = (
        f' {key.replace("_", "-")}="{escape(one_line(str(value)))}"'
        for key, value in attributes.items()
        if value is not None
    )
    opening = f"<{element}{''.join(given)}>"
    return Html(opening if element in _VOID else f"{opening}{_flatten(content)}</{element}>")


def _flatten(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else escape(one_line(content))
    return "".join(map(_flatten, content or ()))


def share(fraction: float) -> str:
    """A length in CSS or SVG, which cannot leave its box."""
    return f"{100 * min(max(fraction, 0), 1):.2f}%"


def table(head: Iterable[Content], rows: Iterable[Iterable[Content]]) -> Html:
    """The first cell of each row is its heading."""
    body = (tag("tr", tag("th", first, scope="row"), (tag("td", cell) for cell in rest)) for first, *rest in rows)
    headings = tag("tr", (tag("th", cell, scope="col") for cell in head))
    return tag("table", tag("thead", headings), tag("tbody", body))


def missing(text: str = "not available") -> Html:
    return tag("span.missing", text)
