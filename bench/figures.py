"""Where the benchmarks put their figures."""

from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"


def put(name: str, text: str) -> None:
    """Replaces what lies between the page's two comments of this name."""
    page = DOCS / "benchmarks.md"
    before, _, after = page.read_text().split(f"<!--{name}-->\n")
    page.write_text(f"{before}<!--{name}-->\n{text}\n<!--{name}-->\n{after}")
