"""The ZIP files that EPUB, Word and Excel are made of."""

import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

from lxml import etree

from corral.common.errors import invalid, too_large
from corral.formats.text import MIB, InputFile

MOST_UNPACKED_BYTES = 1024 * MIB
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

_MOST_ENTRIES = 50_000
_MOST_TIMES_LARGER, _ALWAYS_ALLOWED_BYTES = 100, 32 * MIB
# Each library has its own way to say that a file is damaged.
_DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ValueError, SyntaxError, TypeError)


@contextmanager
def opened(file: InputFile, kind: str) -> Iterator[ZipFile]:
    """Damage that shows within the block is reported as the file's. `kind` is such as `EPUB`."""
    try:
        with file.open(MOST_UNPACKED_BYTES) as raw, ZipFile(raw) as archive:
            entries = archive.infolist()  # zipfile reads no more than an entry declares
            packed = sum(each.compress_size for each in entries)
            most = min(max(_MOST_TIMES_LARGER * packed, _ALWAYS_ALLOWED_BYTES), MOST_UNPACKED_BYTES)
            if len(entries) > _MOST_ENTRIES or sum(each.file_size for each in entries) > most:
                limits = f"{most // MIB} MiB or {_MOST_ENTRIES:,} files"
                raise too_large(f"{file.name} unpacks to more than {limits}; split it.")
            if _is_strict_office(archive):
                raise invalid(f"{file.name} is saved as Strict Open XML; save it as an ordinary {kind}.")
            yield archive
    except (*_DAMAGE, etree.LxmlError, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # the disk's fault, not the file's
            raise
        cause = f"is not a readable {kind} ({str(error)[:100]})"
        raise invalid(f"{file.name} {cause}; save it again, with no password.") from error


def _is_strict_office(archive: ZipFile) -> bool:
    """Word and Excel can save a variant of their formats that the libraries do not read."""
    return "_rels/.rels" in archive.namelist() and b"purl.oclc.org/ooxml" in archive.read("_rels/.rels")


def copy_archive(archive: ZipFile, output: BinaryIO, replacement: Callable[[str], bytes | None]) -> None:
    """Each entry keeps its place and compression, and its content unless `replacement` gives another."""
    with ZipFile(output, "w") as written:
        for entry in archive.infolist():
            if (content := replacement(entry.filename)) is not None:
                written.writestr(copy(entry), content)
            else:
                with archive.open(entry) as old, written.open(copy(entry), "w") as new:
                    shutil.copyfileobj(old, new)
