"""Builds and installs what the program links and loads.

As a script, it adds libonnx and ONNX Runtime to the conda environment that ONNXSLIM_TOOLS names.
"""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from downloads import CACHE, GOOGLETEST, LIBJPEG, LIBPNG, LIBZIP, ONNX, PROTOBUF, ZLIB, Download, runtime_for, unpack
from platforms import EVERYDAY, Platform, compile_targets, configure, tool, tools

#: Below a prefix: a folder of license texts for each download, with a line about it in the file ABOUT.
LICENSES = Path("share/onnxslim-licenses")
LIBZIP_EXTRAS = ("BZIP2", "COMMONCRYPTO", "GNUTLS", "LZMA", "MBEDTLS", "OPENSSL", "WINDOWS_CRYPTO", "ZSTD")
SETTINGS = {
    LIBZIP: {f"ENABLE_{extra}": "OFF" for extra in LIBZIP_EXTRAS}
    | {f"BUILD_{part}": "OFF" for part in ("DOC", "EXAMPLES", "OSSFUZZ", "REGRESS", "TOOLS")},
    # Without awk it takes its stock configuration. Its script for a new one cannot call a compiler named by two words.
    LIBPNG: {"AWK": "OFF"}
    | {f"PNG_{part}": "OFF" for part in ("FRAMEWORK", "HARDWARE_OPTIMIZATIONS", "SHARED", "TESTS", "TOOLS")},
    LIBJPEG: {"CMAKE_POLICY_VERSION_MINIMUM": "3.5", "ENABLE_SHARED": "OFF", "WITH_SIMD": "OFF"},
    PROTOBUF: {f"protobuf_{part}": "OFF" for part in ("BUILD_PROTOC_BINARIES", "BUILD_TESTS", "WITH_ZLIB")},
    ONNX: {"ONNX_GEN_PB_TYPE_STUBS": "OFF", "ONNX_USE_UNITY_BUILD": "ON"},
    GOOGLETEST: {"CMAKE_CXX_FLAGS_RELEASE": "-DNDEBUG"},
}


def keep_licenses(download: Download, root: Path, prefix: Path) -> None:
    if not download.license_files:
        return
    folder = prefix / LICENSES / download.name
    folder.mkdir(parents=True, exist_ok=True)
    for name in download.license_files:
        shutil.copyfile(root / name, folder / name)
    (folder / "ABOUT").write_text(f"{download.name} {download.version}: {download.license}")


def add_from_source(download: Download, platform: Platform, prefix: Path, settings: dict[str, str]) -> None:
    print(f"Building {download.name} {download.version} for {platform.name}", file=sys.stderr)
    common = {
        "BUILD_SHARED_LIBS": "OFF",
        "CMAKE_INSTALL_PREFIX": prefix.as_posix(),
        "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
        "CMAKE_PREFIX_PATH": prefix.as_posix(),
    }
    # It stays after a failure, so that the next run goes on from there.
    scratch = prefix / f".build-{download.name}"
    source, build = unpack(download, scratch / "source"), scratch / "build"
    configure(platform, source, build, common | SETTINGS[download] | settings)
    compile_targets(build, "install", quiet=True)
    keep_licenses(download, source, prefix)
    shutil.rmtree(scratch)


def add_onnx(platform: Platform, prefix: Path, *, shares_protobuf: bool) -> None:
    settings = {
        "ONNX_CUSTOM_PROTOC_EXECUTABLE": tool("protoc").as_posix(),
        "ONNX_USE_PROTOBUF_SHARED_LIBS": "ON" if shares_protobuf else "OFF",
        "Python_EXECUTABLE": sys.executable,
        "Python3_EXECUTABLE": sys.executable,
    }
    if platform.system == "Windows":  # it asks for Windows.h, and MinGW has only windows.h
        spellings = prefix / "include/spellings"
        spellings.mkdir(exist_ok=True)
        (spellings / "Windows.h").write_text("#include <windows.h>\n")
        settings["CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES"] = spellings.as_posix()
    add_from_source(ONNX, platform, prefix, settings)


def add_zlib(platform: Platform, prefix: Path) -> None:
    """zlib's own install step insists on the shared library."""
    with tempfile.TemporaryDirectory() as scratch:
        source, build = unpack(ZLIB, Path(scratch, "source")), Path(scratch, "build")
        (source / "win32").mkdir(exist_ok=True)
        (source / "win32/zlib1.rc").touch()  # Debian leaves it out, and only the shared library would use it
        configure(platform, source, build, {"CMAKE_POSITION_INDEPENDENT_CODE": "ON", "ZLIB_BUILD_EXAMPLES": "OFF"})
        compile_targets(build, "zlibstatic", quiet=True)
        files = {"lib/libz.a": next(build.glob("libz*.a")), "include/zlib.h": source / "zlib.h"}
        for name, file in (files | {"include/zconf.h": build / "zconf.h"}).items():
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, prefix / name)
        keep_licenses(ZLIB, source, prefix)


def add_runtime(platform: Platform, prefix: Path) -> None:
    download = runtime_for(platform.wheel_tag)
    with tempfile.TemporaryDirectory() as scratch:
        root = unpack(download, Path(scratch))
        # conda's package is there for its headers, which the wheel lacks. Its library is older, and goes.
        for older in prefix.glob("lib/libonnxruntime*"):
            older.unlink()
        library = next(root.glob(f"capi/{Path(platform.runtime_name).stem.removesuffix('.1')}.*"))
        shutil.copyfile(library, prefix / "lib" / platform.runtime_name)
        keep_licenses(download, root, prefix)


def add_headers(prefix: Path) -> None:
    """Copied, so that no header of the tools' own libraries is in sight of a compiler for another platform."""
    for name in ("eigen3", "fmt", "nlohmann", "onnxruntime", "utf8"):
        shutil.copytree(tools() / "include" / name, prefix / "include" / name, dirs_exist_ok=True)
    shutil.copy2(tools() / "include/utf8.h", prefix / "include")
    for config in ("share/eigen3", "share/cmake/nlohmann_json"):
        shutil.copytree(tools() / config, prefix / config, dirs_exist_ok=True)


def libraries_for(platform: Platform, *, with_tests: bool) -> Path:
    """The prefix that holds static libraries for a package. Each is built on first use."""
    pins = [download.sha256 for download in (*SETTINGS, ZLIB, runtime_for(platform.wheel_tag))]
    recipe = " ".join([*pins, Path(__file__).with_name("zig-requirements.txt").read_text()])
    prefix = CACHE / f"{platform.name}-{hashlib.sha256(recipe.encode()).hexdigest()[:10]}"
    steps: dict[str, Callable[[], None]] = {
        "zlib": lambda: add_zlib(platform, prefix),
        "libzip": lambda: add_from_source(LIBZIP, platform, prefix, {}),
        "libpng": lambda: add_from_source(LIBPNG, platform, prefix, {}),
        "libjpeg-turbo": lambda: add_from_source(LIBJPEG, platform, prefix, {}),
        "protobuf": lambda: add_from_source(PROTOBUF, platform, prefix, {}),
        "onnx": lambda: add_onnx(platform, prefix, shares_protobuf=False),
        "onnxruntime": lambda: add_runtime(platform, prefix),
    }
    if with_tests:
        steps["googletest"] = lambda: add_from_source(GOOGLETEST, platform, prefix, {})
    for name, step in steps.items():
        done = prefix / f".has-{name}"
        if not done.exists():
            step()
            done.touch()
    add_headers(prefix)
    return prefix


if __name__ == "__main__":
    add_onnx(EVERYDAY, tools(), shares_protobuf=True)
    add_runtime(EVERYDAY, tools())
