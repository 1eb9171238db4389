"""The platforms that packages are made for, and how CMake compiles for each."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Platform:
    name: str
    system: str
    processor: str
    wheel_tag: str
    #: The name by which the program asks for ONNX Runtime.
    runtime_name: str
    #: Empty where GCC compiles: users link the C++ library of that package with their own libstdc++.
    zig_target: str


PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform("linux-x86_64", "Linux", "x86_64", "manylinux_2_28_x86_64", "libonnxruntime.so.1", ""),
        Platform(
            "linux-aarch64",
            "Linux",
            "aarch64",
            "manylinux_2_28_aarch64",
            "libonnxruntime.so.1",
            "aarch64-linux-gnu.2.28",
        ),
        Platform("windows-x86_64", "Windows", "AMD64", "win_amd64", "onnxruntime.dll", "x86_64-windows-gnu"),
        Platform("macos-arm64", "Darwin", "arm64", "macosx_14_0_arm64", "libonnxruntime.1.dylib", "aarch64-macos.14.0"),
    )
}
EVERYDAY = PLATFORMS["linux-x86_64"]


@cache
def tools() -> Path:
    """The conda environment with CMake, protoc and the libraries that are only headers."""
    if given := os.environ.get("ONNXSLIM_TOOLS"):
        return Path(given)
    return Path(subprocess.check_output([ROOT / "scripts/env", "printenv", "ONNXSLIM_ENV"], text=True).strip())


def tool(name: str) -> Path:
    found = shutil.which(name, path=tools() / "bin")
    if not found:
        sys.exit(f"{tools() / 'bin'} has no {name}.")
    return Path(found)


@cache
def zig() -> Path:
    if given := os.environ.get("ONNXSLIM_ZIG"):
        return Path(given)
    requirements = Path(__file__).with_name("zig-requirements.txt")
    venv = subprocess.check_output([ROOT / "scripts/venv", requirements], text=True).strip()
    return next(Path(venv).glob("lib/*/site-packages/ziglang/zig"))


def compiler_settings(platform: Platform) -> dict[str, str]:
    if not platform.zig_target:
        return {"CMAKE_C_COMPILER": str(tool("gcc")), "CMAKE_CXX_COMPILER": str(tool("g++"))}
    return {
        "CMAKE_TOOLCHAIN_FILE": (ROOT / "cmake/Zig.cmake").as_posix(),
        "CMAKE_SYSTEM_NAME": platform.system,
        "CMAKE_SYSTEM_PROCESSOR": platform.processor,
        "ZIG": zig().as_posix(),
        "ZIG_TARGET": platform.zig_target,
    }


def cmake(*arguments: str | Path, quiet: bool = False) -> None:
    """If `quiet`, it prints only when it fails."""
    binutils = tools().glob("*-conda-linux-gnu/bin")  # for a machine that has none
    path = os.pathsep.join([str(tools() / "bin"), os.environ["PATH"], *map(str, binutils)])
    output = subprocess.PIPE if quiet else sys.stderr
    command = [tool("cmake"), *arguments]
    done = subprocess.run(
        command, env=os.environ | {"PATH": path}, stdout=output, stderr=subprocess.STDOUT, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stdout.decode(errors="replace") if quiet else done.returncode)


def configure(platform: Platform, source: Path, build: Path, settings: dict[str, str]) -> None:
    common = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS_RELEASE": "-O2 -DNDEBUG",
        "CMAKE_INSTALL_LIBDIR:PATH": "lib",  # without the type, libjpeg-turbo takes it to start at the working folder
        "CMAKE_POLICY_VERSION_MINIMUM": "3.10",
    }
    definitions = [f"-D{name}={value}" for name, value in (common | compiler_settings(platform) | settings).items()]
    cmake("-S", source, "-B", build, "-G", "Ninja", *definitions, quiet=True)


def compile_targets(build: Path, *targets: str, quiet: bool = False) -> None:
    cmake("--build", build, "--parallel", str(os.cpu_count()), "--target", *targets, quiet=quiet)
