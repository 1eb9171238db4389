"""Builds and installs into a new folder, with the licenses of all that is bundled: stage.py FOLDER [COMPONENT]

ONNXSLIM_PLATFORM names the platform. Without it, the everyday build in build/ is taken.
"""

import os
import subprocess
import sys
from pathlib import Path

from libraries import libraries_for
from licenses import add_licenses
from platforms import EVERYDAY, PLATFORMS, ROOT, Platform, cmake, tool, tools
from product import build_product


def stage(folder: Path, platform: Platform | None, component: str | None = None) -> None:
    if platform:
        build, libraries = build_product(platform, []), libraries_for(platform, with_tests=False)
    else:
        subprocess.run([ROOT / "scripts/build"], stdout=sys.stderr, check=True)
        platform, build, libraries = EVERYDAY, ROOT / "build", tools()
    only = ["--component", component] if component else []
    strip = [] if platform.zig_target else ["--strip"]
    cmake("--install", build, "--prefix", folder, *only, *strip, quiet=True)
    if platform.system == "Linux" and platform.zig_target:
        # zig always writes a RUNPATH, which would let another ONNX Runtime on LD_LIBRARY_PATH come first.
        rpath = ["--force-rpath", "--set-rpath", "$ORIGIN/../lib/onnxslim"]
        subprocess.run([tool("patchelf"), *rpath, folder / "bin/onnxslim-cpp"], check=True)
    add_licenses(folder, platform, libraries)


if __name__ == "__main__":
    chosen = os.environ.get("ONNXSLIM_PLATFORM")
    stage(Path(sys.argv[1]).resolve(), PLATFORMS[chosen] if chosen else None, *sys.argv[2:])
