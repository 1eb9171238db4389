"""Where the benchmarks put their figures."""

import subprocess
from pathlib import Path

import tools

DOCS = Path(__file__).resolve().parent.parent / "docs"


def our_version() -> str:
    """The program's version, and the commit that it was built from."""

    def printed(*command: str) -> str:
        return subprocess.check_output(command, cwd=Path(__file__).parent, text=True).strip()

    return f"{printed(str(tools.OURS), '--version')} at commit {printed('git', 'describe', '--always', '--dirty')}"


def put(name: str, text: str) -> None:
    """Replaces what lies between the page's two comments of this name."""
    page = DOCS / "benchmarks.md"
    before, _, after = page.read_text().split(f"<!--{name}-->\n")
    page.write_text(f"{before}<!--{name}-->\n{text}\n<!--{name}-->\n{after}")
