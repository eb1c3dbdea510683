"""Plain text, in the encoding that the user names."""

import codecs
import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from corral.common.errors import invalid, too_large

MIB = 1 << 20
BOM = "\ufeff"


@dataclass(frozen=True)
class InputFile:
    """A file on disk, or one that came in a request."""

    name: str
    """For messages. Its ending gives the format."""
    content: Path | bytes
    encoding: str = "utf-8"
    encoding_key: str = ""
    """The key of the user's file that sets the encoding, if one does."""

    @classmethod
    def at(cls, path: Path, encoding: str = "utf-8", encoding_key: str = "") -> "InputFile":
        return cls(str(path), path, encoding, encoding_key)

    @property
    def ending(self) -> str:
        return Path(self.name).suffix.lower()

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name.startswith("utf-8")

    @property
    def mark(self) -> str:
        """The byte-order mark for a copy in UTF-8. A program that saved another encoding needs one."""
        with self.open(sys.maxsize) as file:
            return BOM * (not self.is_utf8 or file.read(3) == codecs.BOM_UTF8)

    def open(self, most_bytes: int) -> BinaryIO:
        try:
            size = len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size
            if size > most_bytes:
                raise too_large(f"{self.name} is larger than {most_bytes // MIB} MiB; split it.")
            return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")
        except OSError as error:
            raise invalid(f"Cannot read {self.name}: {error.strerror}.") from error

    def raw_lines(self, most_bytes: int) -> Iterator[str]:
        """With the line ends and the byte-order mark that the file has."""
        encoding, number = "utf-8" if self.is_utf8 else self.encoding, 0
        try:
            # A bad byte is let in, so that the line that has it can be named.
            with io.TextIOWrapper(self.open(most_bytes), encoding, "surrogateescape", newline="") as file:
                for number, line in enumerate(file, 1):  # noqa: B007
                    if b"\0" in line.encode():
                        raise UnicodeError
                    yield line
        except UnicodeError:
            key = f", or name its encoding in `{self.encoding_key}`" if self.encoding_key else ""
            cause = f"this is not {'UTF-8' if self.is_utf8 else self.encoding} text; save it as UTF-8{key}"
            raise invalid(f"{self.name}, line {max(number, 1)}: {cause}.") from None

    def lines(self, most_bytes: int) -> Iterator[str]:
        """Without their line ends."""
        return (line.removeprefix(BOM).rstrip("\r\n") for line in self.raw_lines(most_bytes))

    def text(self, most_bytes: int) -> str:
        return with_plain_line_ends("".join(self.raw_lines(most_bytes)).removeprefix(BOM))


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
