"""Collects the licenses of everything that a package holds."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from libraries import LICENSES
from platforms import Platform, tools, zig

HEADER_ONLY = {"eigen", "fmt", "nlohmann_json", "utfcpp"}
# This package has no license file. Its terms are at the top of a header.
TERMS_IN_HEADER = {"utfcpp": "include/utf8.h"}
# GCC's libraries come with the exception to their license alone. The linker's package has the license itself.
GPL_PACKAGE, GPL_FILE = "ld_impl_", "COPYING3"

Package = dict[str, Any]
#: A line about a library, and the files with its terms by the names that they get.
Notice = tuple[str, dict[Path, Path]]


def license_files(package: Package) -> dict[Path, Path]:
    """Most lie in conda's package cache, and not in the environment."""
    cached = Path(package["extracted_package_dir"], "info/licenses")
    files = {path.relative_to(cached): path for path in cached.rglob("*") if path.is_file()}
    files |= {Path(Path(name).name): tools() / name for name in package["files"] if name.startswith("share/licenses/")}
    if header := TERMS_IN_HEADER.get(package["name"]):
        files[Path("LICENSE")] = tools() / header
    if not files:
        sys.exit(f"{cached} holds no license of {package['name']}. Delete {tools()}, so that it is installed again.")
    return files


def bundled_packages(packages: list[Package], folder: Path) -> list[Package]:
    owners = {name: package["name"] for package in packages for name in package["files"]}
    names = set(HEADER_ONLY)
    for library in folder.glob("lib/onnxslim/*"):
        if library.name.startswith("libonnxruntime"):  # it comes from its own wheel
            continue
        if f"lib/{library.name}" not in owners:
            sys.exit(f"{library.name} comes from no package of environment.yml, so its license is unknown.")
        names.add(owners[f"lib/{library.name}"])
    return [package for package in packages if package["name"] in names]


def conda_notices(folder: Path) -> dict[str, Notice]:
    packages = [json.loads(path.read_bytes()) for path in sorted(tools().glob("conda-meta/*.json"))]
    notices = {}
    for package in bundled_packages(packages, folder):
        files = license_files(package)
        if package["license"].startswith("GPL-3.0"):
            linker = next(other for other in packages if other["name"].startswith(GPL_PACKAGE))
            files[Path(GPL_FILE)] = next(path for name, path in license_files(linker).items() if name.name == GPL_FILE)
        about = f"{package['name']} {package['version']} (conda-forge build {package['build']}): {package['license']}"
        notices[package["name"]] = about, files
    return notices


def download_notices(libraries: Path) -> dict[str, Notice]:
    notices = {}
    for folder in (libraries / LICENSES).iterdir():
        files = {Path(path.name): path for path in folder.iterdir()}
        notices[folder.name] = files.pop(Path("ABOUT")).read_text(), files
    return notices


def zig_notices(platform: Platform) -> dict[str, Notice]:
    """Of the libraries that zig links into every program."""
    root = zig().parent
    notices = {"zig": ("zig's compiler runtime: MIT", {Path("LICENSE"): root / "LICENSE"})}
    for name in ("libcxx", "libcxxabi", "libunwind"):
        text = root / "lib" / name / "LICENSE.TXT"
        notices[name] = f"LLVM's {name}: Apache-2.0 WITH LLVM-exception", {Path(text.name): text}
    if platform.system == "Windows":
        notices["mingw"] = "mingw-w64's runtime: ZPL-2.1", {Path("COPYING"): root / "lib/libc/mingw/COPYING"}
    return notices


def add_licenses(folder: Path, platform: Platform, libraries: Path) -> None:
    notices = conda_notices(folder) | download_notices(libraries)
    if platform.zig_target:
        notices |= zig_notices(platform)
    licenses = folder / "share/licenses/onnxslim-cpp"
    index = ["onnxslim-cpp holds these libraries, in whole or in part. Each folder here has their terms.\n"]
    for library, (about, files) in sorted(notices.items()):
        index.append(about)
        for name, source in files.items():
            copy = licenses / library / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    (licenses / "THIRD_PARTY").write_text("\n".join(index) + "\n")
