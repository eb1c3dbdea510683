"""What the knowledge RPCs accept."""

DOCUMENT_ENDINGS = (".md", ".markdown", ".txt", ".html", ".htm", ".pdf")
MAX_DOCUMENT_BYTES = 20 << 20
