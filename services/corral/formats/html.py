"""A web page as Markdown."""

import re

from corral.common.errors import invalid

_UNREAD = ("script", "style", "template", "head", "nav", "svg", "noscript", "rt", "rp")


def as_markdown(page: bytes, encoding: str | None = None) -> str:
    """With its headings, lists, tables and links. A picture is its description."""
    from bs4 import BeautifulSoup  # these are slow to import
    from markdownify import ATX, MarkdownConverter

    soup = BeautifulSoup(page, "lxml", from_encoding=encoding)
    for unread in soup.find_all(_UNREAD):
        unread.decompose()
    for picture in soup.find_all("img"):
        picture.replace_with(str(picture.get("alt", "")))
    converter = MarkdownConverter(
        heading_style=ATX,
        bullets="-",
        strip=["b", "strong", "i", "em"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        wrap=True,
        wrap_width=None,
    )
    try:
        return re.sub(r"\s*\n\s*\n", "\n\n", converter.convert_soup(soup)).strip()
    except RecursionError:
        raise invalid("The page is nested too deeply to be read.") from None
