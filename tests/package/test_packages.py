import os
import re
import shutil
import subprocess
from pathlib import Path

import onnx
import onnx.numpy_helper
import onnxslim_cpp
import pytest

HERE = Path(__file__).parent
DIST = Path(os.environ["ONNXSLIM_DIST"])
GLIBC = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread)\.so\.\d")


def run(*command, **environment):
    return subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True, check=False)


def succeed(*command, **environment):
    done = run(*command, **environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def loaded_libraries(*command):
    trace = succeed(*command, LD_DEBUG="libs").stderr
    paths = {Path(path).resolve() for path in re.findall(r"calling init: (.+)", trace)}
    return {path for path in paths if not GLIBC.fullmatch(path.name)}


def assert_folded(path):
    graph = onnx.load(path).graph
    assert [node.op_type for node in graph.node] == ["Mul"]
    assert onnx.numpy_helper.to_array(graph.initializer[0]) == pytest.approx(-2)


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moved here")
    succeed("tar", "-xf", *DIST.glob("*.tar.gz"), "-C", folder, "--strip-components=1")
    return folder


@pytest.fixture(params=["tarball", "wheel"])
def prefix(request, tarball):
    return tarball if request.param == "tarball" else onnxslim_cpp.binary_path().parent.parent


def test_folds_with_its_own_libraries_alone(prefix, needs_runtime, tmp_path):
    libraries = loaded_libraries(prefix / "bin/onnxslim-cpp", needs_runtime, tmp_path / "out.onnx")
    assert_folded(tmp_path / "out.onnx")
    assert prefix / "lib/onnxslim/libonnxruntime.so.1" in libraries
    assert {path.parent for path in libraries} == {prefix / "lib/onnxslim"}


def test_ignores_other_copies_of_its_libraries(prefix, needs_runtime, tmp_path):
    for name in ("libzip.so.5", "libonnxruntime.so.1", "libstdc++.so.6", "libz.so.1"):
        (tmp_path / name).write_text("not a library")
    succeed(prefix / "bin/onnxslim-cpp", needs_runtime, tmp_path / "out.onnx", LD_LIBRARY_PATH=str(tmp_path))
    assert_folded(tmp_path / "out.onnx")


def test_every_rpath_is_relative(prefix):
    dynamic = succeed("readelf", "-d", prefix / "bin/onnxslim-cpp", *(prefix / "lib/onnxslim").iterdir()).stdout
    folders = [folder for rpath in re.findall(r"Library r\w*path: \[(.*)\]", dynamic) for folder in rpath.split(":")]
    assert "$ORIGIN/../lib/onnxslim" in folders
    assert [folder for folder in folders if not folder.startswith("$ORIGIN")] == []


def test_holds_the_licenses(prefix):
    licenses = prefix / "share/licenses/onnxslim-cpp"
    assert "MIT License" in (licenses / "LICENSE").read_text()
    assert "Microsoft" in (licenses / "onnxruntime/LICENSE").read_text()
    assert "GNU GENERAL PUBLIC LICENSE" in (licenses / "libstdcxx/COPYING3").read_text()
    protobuf = "protobuf" if os.environ.get("ONNXSLIM_RELEASE") else "libprotobuf"  # the second is conda-forge's name
    wanted = {"onnx", protobuf, "libzip", "libpng", "libjpeg-turbo", "fmt", "utfcpp"}
    assert wanted <= {path.name for path in licenses.iterdir()}


def test_the_wheel_names_the_glibc_that_it_needs():
    prefix = onnxslim_cpp.binary_path().parent.parent
    versions = succeed("readelf", "-V", prefix / "bin/onnxslim-cpp", *(prefix / "lib/onnxslim").iterdir()).stdout
    newest = max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", versions)))
    (wheel,) = DIST.glob("*.whl")
    assert (
        wheel.name == f"onnxslim_cpp-{onnxslim_cpp.__version__}-py3-none-manylinux_2_{newest}_{os.uname().machine}.whl"
    )


def test_another_project_finds_and_calls_the_library(tarball, needs_runtime, tmp_path):
    compiler = shutil.which("c++", path=os.defpath) or "c++"  # the system's, where there is one
    build = tmp_path / "build"
    succeed("cmake", "-S", HERE / "consumer", "-B", build, "-GNinja", f"-DCMAKE_PREFIX_PATH={tarball}", CXX=compiler)
    succeed("cmake", "--build", build)

    command = build / "consumer", needs_runtime, tmp_path / "out.onnx"
    (tmp_path / "libonnxruntime.so.1").write_text("not a library")
    assert succeed(*command, LD_LIBRARY_PATH=str(tmp_path)).stdout == f"{onnxslim_cpp.__version__}: 2 -> 1\n"
    assert_folded(tmp_path / "out.onnx")
    assert tarball / "lib/onnxslim/libonnxruntime.so.1" in loaded_libraries(*command)

    refused = run(build / "consumer", tmp_path / "absent.onnx", tmp_path / "out.onnx")
    assert (refused.returncode, "absent.onnx" in refused.stderr) == (1, True)


@pytest.mark.parametrize(
    ("inputs", "exit_code"),
    [({"MAX_SIZE": "1 MB"}, 0), ({"MAX_SIZE": "10B"}, 4), ({"FORBID_OP": "Det Loop"}, 4), ({"FORBID_OP": "Loop"}, 0)],
)
def test_the_action_gates_a_model(needs_runtime, tmp_path, inputs, exit_code):
    (wheel,) = DIST.glob("*.whl")
    summary = tmp_path / "summary.md"
    runner = {"RUNNER_TEMP": str(DIST.parent), "GITHUB_STEP_SUMMARY": str(summary), "PATH": os.environ["PATH"]}
    done = run(HERE.parents[1] / "scripts/size-gate", PACKAGE=str(wheel), MODELS=str(needs_runtime), **runner, **inputs)
    assert done.returncode == exit_code, done.stderr
    assert needs_runtime.name in summary.read_text()
