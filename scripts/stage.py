"""Builds and installs into a new folder, with the licenses of all that is bundled: stage.py FOLDER [COMPONENT]"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HEADER_ONLY = {"eigen", "nlohmann_json", "rapidjson"}
# GCC's libraries come with the exception to their license alone. The linker's package has the license itself.
GPL_PACKAGE, GPL_FILE = "ld_impl_", "COPYING3"

Package = dict[str, Any]


def toolchain() -> Path:
    return Path(subprocess.check_output([ROOT / "scripts/env", "printenv", "ONNXSLIM_ENV"], text=True).strip())


def install(prefix: Path, folder: Path, component: str | None) -> None:
    subprocess.run([ROOT / "scripts/build"], check=True)
    command = [str(prefix / "bin/cmake"), "--install", str(ROOT / "build"), "--strip", "--prefix", str(folder)]
    only = ["--component", component] if component else []
    subprocess.run(command + only, stdout=subprocess.DEVNULL, check=True)


def license_files(prefix: Path, package: Package) -> dict[Path, Path]:
    """Maps a relative name to each text. Most lie in conda's package cache, and not in the environment."""
    cached = Path(package["extracted_package_dir"], "info/licenses")
    files = {path.relative_to(cached): path for path in cached.rglob("*") if path.is_file()}
    files |= {Path(Path(name).name): prefix / name for name in package["files"] if name.startswith("share/licenses/")}
    if not files:
        sys.exit(f"{cached} holds no license of {package['name']}. Delete {prefix}, so that it is installed again.")
    return files


def bundled_packages(packages: list[Package], folder: Path) -> list[Package]:
    owners = {name: package["name"] for package in packages for name in package["files"]}
    names = set(HEADER_ONLY)
    for library in (folder / "lib/onnxslim").iterdir():
        if f"lib/{library.name}" not in owners:
            sys.exit(f"{library.name} comes from no package of environment.yml, so its license is unknown.")
        names.add(owners[f"lib/{library.name}"])
    return [package for package in packages if package["name"] in names]


def add_licenses(prefix: Path, folder: Path) -> None:
    packages = [json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    linker = next(package for package in packages if package["name"].startswith(GPL_PACKAGE))
    gpl = next(path for name, path in license_files(prefix, linker).items() if name.name == GPL_FILE)
    licenses = folder / "share/licenses/onnxslim-cpp"
    index = ["onnxslim-cpp holds these conda-forge packages, in whole or in part. Each folder here has their terms.\n"]
    for package in bundled_packages(packages, folder):
        files = license_files(prefix, package)
        if package["license"].startswith("GPL-3.0"):
            files[Path(GPL_FILE)] = gpl
        for name, source in files.items():
            copy = licenses / package["name"] / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
        index.append(f"{package['name']} {package['version']} (build {package['build']}): {package['license']}")
    (licenses / "THIRD_PARTY").write_text("\n".join(index) + "\n")


def stage(folder: Path, component: str | None) -> None:
    prefix = toolchain()
    install(prefix, folder, component)
    add_licenses(prefix, folder)


if __name__ == "__main__":
    stage(Path(sys.argv[1]).resolve(), sys.argv[2] if len(sys.argv) > 2 else None)
