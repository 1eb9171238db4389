"""The `onnxslim-cpp` command."""

import os
import signal
import sys

from ._program import binary_path


def main() -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(binary_path(), ["onnxslim-cpp", *sys.argv[1:]])


if __name__ == "__main__":
    main()
