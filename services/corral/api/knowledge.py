"""What the knowledge RPCs accept."""

DOCUMENT_ENDINGS = (
    ".md", ".markdown", ".txt", ".html", ".htm", ".pdf", ".docx", ".epub", ".xlsx", ".csv", ".tsv"
)  # fmt: skip
MAX_DOCUMENT_BYTES = 20 << 20
