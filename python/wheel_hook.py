"""Hatchling's build hook: compiles the program, and adds it to the wheel with its libraries."""

import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# pip isolates the build with these. They would break the environments that scripts/env makes.
ISOLATION = {"PYTHONPATH", "PYTHONNOUSERSITE", "PIP_BUILD_TRACKER"}


def linux_tag(bundle: Path, wanted: str | None) -> str:
    """The newest version of glibc that a file asks for decides. It may not be newer than that of a wanted tag."""
    files = [bundle / "bin/onnxslim-cpp", *(bundle / "lib/onnxslim").iterdir()]
    minor = max(int(found) for file in files for found in re.findall(rb"\0GLIBC_2\.(\d+)", file.read_bytes()))
    if wanted and minor > int(wanted.split("_")[2]):
        raise RuntimeError(f"the program or a library needs glibc 2.{minor}, which is too new for {wanted}")
    return wanted or f"manylinux_2_{minor}_{platform.machine()}"


class BundleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        tag = os.environ.get("ONNXSLIM_WHEEL_TAG")  # scripts/package sets it, with ONNXSLIM_PLATFORM
        if not tag and (sys.platform, platform.machine()) != ("linux", "x86_64"):
            raise RuntimeError("pip compiles onnxslim-cpp only on x86-64 Linux; see docs/install.md for a wheel")
        if version == "editable":
            raise RuntimeError("onnxslim-cpp has no editable install; `pip install .` recompiles only what changed")
        self.scratch = tempfile.TemporaryDirectory()
        package = Path(self.scratch.name)
        environment = {name: value for name, value in os.environ.items() if name not in ISOLATION}
        stage = Path(self.root, "scripts/packaging/stage.py")
        subprocess.run([sys.executable, "-B", stage, package / "bundle", "program"], env=environment, check=True)
        (package / "_version.py").write_text(f'__version__ = "{self.metadata.version}"\n')
        build_data["force_include"][str(package)] = "onnxslim_cpp"
        build_data["pure_python"] = False
        if not tag or tag.startswith("manylinux"):
            tag = linux_tag(package / "bundle", tag)
        build_data["tag"] = f"py3-none-{tag}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
