"""The libraries that are built from source or taken from their makers' wheels, each pinned by version and hash."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "onnxslim-cpp")


@dataclass(frozen=True)
class Download:
    name: str
    version: str
    license: str
    license_files: tuple[str, ...]
    sha256: str
    #: Where it lies in Debian's pool. Without that it comes from PyPI.
    debian_path: str = ""
    #: The tag of the wheel on PyPI. Without one, the source package is taken.
    wheel_platform: str = ""


ONNX = Download(
    "onnx",
    "1.24.0",
    "Apache-2.0",
    ("LICENSE",),
    "71c1e22aaca5228f64475bdc6b0ae95b71156967fcc0a0792df23ec186d46350",
)
PROTOBUF = Download(
    "protobuf",
    "3.21.12",
    "BSD-3-Clause",
    ("LICENSE",),
    "930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53",
    "p/protobuf/protobuf_3.21.12.orig.tar.gz",
)
ZLIB = Download(
    "zlib",
    "1.3.1",
    "Zlib",
    ("LICENSE",),
    "60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb",
    "z/zlib/zlib_1.3.dfsg+really1.3.1.orig.tar.gz",
)
LIBZIP = Download(
    "libzip",
    "1.11.3",
    "BSD-3-Clause",
    ("LICENSE",),
    "9509d878ba788271c8b5abca9cfde1720f075335686237b7e9a9e7210fe67c1b",
    "libz/libzip/libzip_1.11.3.orig.tar.xz",
)
LIBPNG = Download(
    "libpng",
    "1.6.48",
    "libpng-2.0",
    ("LICENSE",),
    "b17e99026055727e8cba99160c3a9a7f9af788e9f786daeadded5a42243f1dd0",
    "libp/libpng1.6/libpng1.6_1.6.48.orig.tar.gz",
)
LIBJPEG = Download(
    "libjpeg-turbo",
    "2.1.5",
    "IJG AND BSD-3-Clause AND Zlib",
    ("LICENSE.md", "README.ijg"),
    "254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c",
    "libj/libjpeg-turbo/libjpeg-turbo_2.1.5.orig.tar.gz",
)
GOOGLETEST = Download(
    "googletest",
    "1.16.0",
    "BSD-3-Clause",
    (),  # it is in no package
    "2f54382b5d13d6cd0be2afc524f1e510d37f8ba78c2d439c5bea64ef37e30d01",
    "g/googletest/googletest_1.16.0.orig.tar.gz",
)
RUNTIME_WHEELS = {
    "manylinux_2_28_x86_64": "5a34fc4dfeb5a7b4a74c95dcba1e773d722abda720b474edf1b0c419dc6d163d",
    "manylinux_2_28_aarch64": "2303372a85299b6757b0e11e1cbf13e410ddf7e10c37f4b37e99d1c90e7daf7c",
    "win_amd64": "d7e0c45cc5f456ad7805e6dd256a7662736cda9c2fd17becae194eb3c2f6df72",
    "macosx_14_0_arm64": "366b9e53d07812cc5c92822cecf7563b76a8a0f32ba3bb8dd232a206ac3bcb6c",
}


def runtime_for(wheel_platform: str) -> Download:
    notices = ("LICENSE", "ThirdPartyNotices.txt")
    return Download("onnxruntime", "1.32.0", "MIT", notices, RUNTIME_WHEELS[wheel_platform], "", wheel_platform)


def debian_mirror() -> str:
    if mirror := os.environ.get("ONNXSLIM_DEBIAN_MIRROR"):
        return mirror.rstrip("/")
    if shutil.which("apt-get"):
        for line in subprocess.check_output(["apt-get", "--print-uris", "update"], text=True).splitlines():
            mirror = shlex.split(line)[0].partition("/dists/")[0]
            if mirror.endswith("/debian"):
                return mirror
    sys.exit("Some sources come from Debian. Set ONNXSLIM_DEBIAN_MIRROR to the address of a Debian mirror.")


def fetch_from_pypi(download: Download, folder: Path) -> None:
    wheel = ["--only-binary=:all:", "--python-version=3.11", f"--platform={download.wheel_platform}"]
    kind = wheel if download.wheel_platform else [f"--no-binary={download.name}"]
    with tempfile.TemporaryDirectory() as scratch:
        # With the hash in hand, pip refuses another file before it runs anything from it.
        pinned = Path(scratch, "requirements.txt")
        pinned.write_text(f"{download.name}=={download.version} --hash=sha256:{download.sha256}\n")
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([*pip, *kind, "--requirement", str(pinned), "--dest", str(folder)], check=True)


def fetch(download: Download) -> Path:
    """The archive, from the cache if it is there."""
    folder = CACHE / "downloads" / download.sha256
    if not any(folder.glob("*")):
        print(f"Downloading {download.name} {download.version}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        if download.debian_path:
            address = f"{debian_mirror()}/pool/main/{download.debian_path}"
            urllib.request.urlretrieve(address, folder / Path(download.debian_path).name)
        else:
            fetch_from_pypi(download, folder)
    archive = next(folder.iterdir())
    if hashlib.sha256(archive.read_bytes()).hexdigest() != download.sha256:
        archive.unlink()
        sys.exit(f"{archive.name} does not have the pinned hash, and was deleted. Try again.")
    return archive


def unpack(download: Download, folder: Path) -> Path:
    """Unpacks into a folder of its own, and returns the root of what it held."""
    archive = fetch(download)
    if download.wheel_platform:
        with zipfile.ZipFile(archive) as wheel:
            wheel.extractall(folder)
        return folder / download.name
    with tarfile.open(archive) as sources:
        sources.extractall(folder)
    return next(folder.iterdir())


if __name__ == "__main__":  # for a machine that cannot reach Debian by itself, and gets a copy of the cache
    for source in (PROTOBUF, ZLIB, LIBZIP, LIBPNG, LIBJPEG, GOOGLETEST):
        print(fetch(source))
