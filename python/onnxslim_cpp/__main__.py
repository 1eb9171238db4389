"""The `onnxslim-cpp` command."""

import os
import signal
import subprocess
import sys

from ._program import binary_path


def main() -> None:
    if sys.platform == "win32":  # it cannot put one program in the place of another
        signal.signal(signal.SIGINT, lambda *_: None)  # the program gets Ctrl-C too, and ends by itself
        sys.exit(subprocess.run([binary_path(), *sys.argv[1:]], check=False).returncode)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(binary_path(), ["onnxslim-cpp", *sys.argv[1:]])


if __name__ == "__main__":
    main()
