"""What runs are found by. Both are stored formats, and match alike in SQLite and PostgreSQL."""

import hashlib
import unicodedata
from collections.abc import Mapping

from corral.common.database import storable


def words_of(text: str) -> str:
    """Each once, without case."""
    return " ".join(dict.fromkeys(unicodedata.normalize("NFC", storable(text).casefold()).split()))


def labels_of(metadata: Mapping[str, str]) -> str:
    return " ".join(hashlib.sha256(f"{k}={v}".encode()).hexdigest()[:32] for k, v in metadata.items())
