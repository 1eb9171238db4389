"""Builds the program for a platform, in the folder build-PLATFORM: product.py PLATFORM [TARGET ...]

With targets it also sets up the tests. Without, it builds the program alone.
"""

import sys
from pathlib import Path

from libraries import libraries_for
from platforms import PLATFORMS, ROOT, Platform, compile_targets, configure, tool, tools


def build_product(platform: Platform, targets: list[str]) -> Path:
    folder = ROOT / f"build-{platform.name}"
    settings = {
        "CMAKE_PREFIX_PATH": libraries_for(platform, with_tests=bool(targets)).as_posix(),
        "ONNXSLIM_TESTS": "ON" if targets else "OFF",
    }
    if not platform.zig_target:
        settings["CMAKE_CXX_COMPILER_LAUNCHER"] = tool("ccache").as_posix()  # zig has a cache of its own
        settings["CMAKE_BUILD_RPATH"] = (tools() / "lib").as_posix()  # or the system's libstdc++ would be bundled
    configure(platform, ROOT, folder, settings)
    compile_targets(folder, *targets or ["onnxslim-cpp"])
    return folder


if __name__ == "__main__":
    build_product(PLATFORMS[sys.argv[1]], sys.argv[2:])
