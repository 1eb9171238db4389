"""Runs the binary. In a process of its own, its libonnx and ONNX Runtime never meet those that Python has loaded."""

import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


class SlimError(RuntimeError):
    """The program failed. `exit_code` is its exit code, or minus the signal that ended it."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.report: dict[str, Any] | None = None


def binary_path() -> Path:
    """The program itself, which starts faster than the `onnxslim-cpp` script on PATH."""
    name = "onnxslim-cpp.exe" if sys.platform == "win32" else "onnxslim-cpp"
    return Path(__file__).absolute().parent / "bundle/bin" / name


def run(arguments: Sequence[str], *, show_report: bool, labels: Mapping[Path, str]) -> None:
    """Output goes through `sys`, so that a notebook shows it. In messages, `labels` stand for temporary files."""
    done = subprocess.run([binary_path(), *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    messages = done.stderr.decode(errors="replace")
    for path, label in labels.items():
        messages = messages.replace(str(path), label)
    if show_report:
        print(done.stdout.decode(errors="replace"), end="")
    if done.returncode < 0:
        messages += f"onnxslim-cpp was ended by a signal: {signal.strsignal(-done.returncode)}"
    if done.returncode != 0:
        raise SlimError(messages.strip(), done.returncode)
    print(messages, end="", file=sys.stderr)
