"""A web page's text."""

import re

_UNREAD = ("script", "style", "template", "head", "nav", "svg", "noscript")
_HEADING = re.compile(r"h([1-6])")
_BREAKS = (
    dict.fromkeys(("p", "div", "section", "article", "blockquote", "pre", "table", "ul", "ol", "dl"), "\n\n")
    | dict.fromkeys(("br", "tr", "li", "dt", "dd", "hr", "header", "footer", "figcaption"), "\n")
    | dict.fromkeys(("td", "th"), "\t")
)


def as_markdown(page: bytes, encoding: str | None = None) -> str:
    """Only headings, paragraphs and lines are marked."""
    from bs4 import BeautifulSoup  # slow to import
    from bs4.element import NavigableString, Tag

    pieces: list[str] = []
    pending: list[tuple[object, bool]] = [(BeautifulSoup(page, "lxml", from_encoding=encoding), False)]
    while pending:
        node, is_verbatim = pending.pop()
        if type(node) in (str, NavigableString):  # not a comment
            pieces.append(str(node) if is_verbatim else re.sub(r"\s+", " ", str(node)))
        elif isinstance(node, Tag) and node.name not in _UNREAD:
            heading = _HEADING.fullmatch(node.name)
            gap = "\n\n" if heading else _BREAKS.get(node.name, "")
            pieces.append(gap + (f"{'#' * int(heading[1])} " if heading else ""))
            pending.append((gap if len(gap) > 1 else "", True))
            pending += [(child, is_verbatim or node.name == "pre") for child in reversed(node.contents)]
    lines = (line.strip() for line in "".join(pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
