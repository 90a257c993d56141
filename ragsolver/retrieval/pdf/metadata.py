"""Infers a document's key, title and year, if the user gives none."""

import re
import unicodedata

from ragsolver.retrieval.pdf.parser.messages import Metadata, Page

# Default titles, which programs write when the author gives none.
_PLACEHOLDER_TITLE = re.compile(
    r"^$|^untitled|^microsoft word|\.(dvi|tex|docx?|pdf|ps|odt)$", re.IGNORECASE
)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)|(?<=^D:)\d{4}")


def create_slug(name: str) -> str:
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", ascii_name.lower()))[:80].rstrip("-")


def infer_title(metadata: Metadata, pages: list[Page], body_size: float) -> str:
    """Return the title field, or else the first text that is much larger than `body_size`."""
    if not _PLACEHOLDER_TITLE.search(metadata.title):
        return metadata.title[:300]
    # A cover is often an image, so the title may be on a later page.
    for page in pages[:5]:
        min_size = max(max((row.size for row in page.rows), default=0) - 0.5, 1.3 * body_size)
        if title_lines := [row.text for row in page.rows if row.size > min_size]:
            return " ".join(title_lines)[:300]
    return ""


def infer_year(title: str, metadata: Metadata) -> int | None:
    """Prefer a year in the title, which is the competition's, to the file's creation date."""
    match = _YEAR.search(title) or _YEAR.search(metadata.created)
    return int(match[0]) if match else None
