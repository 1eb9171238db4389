"""Builds an archive and a wheel, and prints their paths."""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from platforms import EVERYDAY, PLATFORMS, ROOT, Platform
from stage import stage


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def make_archive(folder: Path, platform: Platform) -> Path:
    if platform.system == "Windows":
        return Path(shutil.make_archive(str(folder), "zip", folder.parent, folder.name))
    path = folder.with_name(f"{folder.name}.tar.gz")
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(folder, folder.name, filter=without_owner)
    return path


def make_wheel(folder: Path, platform: Platform | None) -> Path:
    choice = {"ONNXSLIM_PLATFORM": platform.name, "ONNXSLIM_WHEEL_TAG": platform.wheel_tag} if platform else {}
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", str(folder)]
    subprocess.run(command, cwd=ROOT, env=os.environ | choice, stdout=sys.stderr, check=True)
    return next(folder.glob("*.whl"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/package", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "dist", help="where they go; by default dist/")
    parser.add_argument("--platform", choices=PLATFORMS, help="without it, the everyday build in build/ is packed")
    arguments = parser.parse_args()
    platform = PLATFORMS.get(arguments.platform)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = make_wheel(Path(scratch), platform)
        version = wheel.name.split("-")[1]
        staged = Path(scratch, f"onnxslim-cpp-{version}-{(platform or EVERYDAY).name}")
        stage(staged, platform)
        for file in (make_archive(staged, platform or EVERYDAY), wheel):
            print(shutil.move(file, arguments.folder / file.name))


if __name__ == "__main__":
    main()
