"""The text of the columns by which runs are searched. It is stored, and matches alike in both databases."""

import hashlib
import unicodedata
from collections.abc import Mapping

from corral.common.database import storable


def words_of(text: str) -> str:
    """The text's distinct words, case-folded."""
    return " ".join(dict.fromkeys(unicodedata.normalize("NFC", storable(text).casefold()).split()))


def labels_of(metadata: Mapping[str, str]) -> str:
    """A hash for each key and value, so that a substring match finds exactly that pair."""
    return " ".join(hashlib.sha256(f"{k}={v}".encode()).hexdigest()[:32] for k, v in metadata.items())
