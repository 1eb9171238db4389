"""What depends on the operating system: names, large files, replacing, kills, and the process that runs a model."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

ROWS = 4096


def save_lookup(path, columns=8, location="lookup.data"):
    """A model that picks a row of a table in a data file. Row i starts with i. An unused table follows it."""
    tensors = []
    with (path.parent / location.replace("\\", "/")).open("wb") as data:
        for name, rows in (("table", ROWS), ("unused", ROWS // 8)):
            tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[rows, columns])
            tensor.data_location = TensorProto.EXTERNAL
            start = data.tell()
            for key, value in (("location", location), ("offset", start), ("length", rows * columns * 4)):
                tensor.external_data.add(key=key, value=str(value))
            for row in range(rows):
                data.write(np.arange(row, row + columns, dtype=np.float32).tobytes())
            tensors.append(tensor)
    nodes = [helper.make_node("Identity", ["row"], ["same"]), helper.make_node("Gather", ["table", "same"], ["y"])]
    row = helper.make_tensor_value_info("row", TensorProto.INT64, [1])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, columns])
    graph = helper.make_graph(nodes, "lookup", [row], [y], tensors)
    path.write_bytes(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    )


def assert_looks_up(path):
    session = onnxruntime.InferenceSession(path)
    for row in (0, ROWS - 1):
        (y,) = session.run(None, {"row": np.array([row])})
        assert np.array_equal(y[0], np.arange(row, row + y.shape[1], dtype=np.float32))


def operators(path):
    return [node.op_type for node in onnx.load(path, load_external_data=False).graph.node]


def ignores_capitals(folder):
    return os.environ["ONNXSLIM_PROGRAM"].endswith(".exe") or folder.with_name(folder.name.upper()).exists()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_names_outside_ascii(slim, tmp_path):
    folder = tmp_path / "模型 für 🙂"
    folder.mkdir()
    save_lookup(folder / "вход.onnx", location="веса.data")
    done = slim(f"{folder.name}/вход.onnx", f"{folder.name}/έξοδος.onnx", "--model-check", "--json", "報告.json")
    assert done.returncode == 0, done.stderr
    assert "έξοδος.onnx" in done.stdout
    assert names_in(folder) == sorted(["вход.onnx", "веса.data", "έξοδος.onnx", "έξοδος.onnx.data"])
    assert_looks_up(folder / "έξοδος.onnx")
    assert "έξοδος.onnx" in json.dumps(json.loads((tmp_path / "報告.json").read_bytes()), ensure_ascii=False)


def test_backslashes_in_a_data_location(slim, tmp_path):
    (tmp_path / "weights").mkdir()
    save_lookup(tmp_path / "in.onnx", location="weights\\lookup.data")
    for output in ("out.onnx", "in.onnx"):
        done = slim("in.onnx", output, "--model-check")
        assert done.returncode == 0, done.stderr
        assert_looks_up(tmp_path / output)


def test_a_link_to_a_folder_is_left_out(slim, tmp_path):
    for name in ("in", "elsewhere"):
        (tmp_path / name).mkdir()
        save_lookup(tmp_path / name / "m.onnx")
    if sys.platform == "win32":
        subprocess.run(["cmd", "/c", "mklink", "/J", r"in\linked", "elsewhere"], cwd=tmp_path, check=True)
    else:  # under Wine this is like a junction: a folder that is no symlink, but resolves to another
        (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    done = slim("in", "in")
    assert done.returncode == 0, done.stderr
    assert "is a link to a folder" in done.stderr
    assert operators(tmp_path / "in/m.onnx") == ["Gather"]
    assert operators(tmp_path / "elsewhere/m.onnx") == ["Identity", "Gather"]


def test_a_model_past_two_gigabytes(slim, tmp_path):
    save_lookup(tmp_path / "in.onnx", columns=140_000)
    done = slim("in.onnx", "out.onnx")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out.onnx.data").stat().st_size == ROWS * 140_000 * 4 + len("onnxslim-cpp") > 2**31
    assert_looks_up(tmp_path / "out.onnx")
    for file in tmp_path.iterdir():
        file.unlink()


@pytest.mark.parametrize("flags", [[], ["--model-check"], ["--variants", "fp16,q8"]])
def test_in_place(slim, tmp_path, flags):
    save_lookup(tmp_path / "m.onnx")
    done = slim("m.onnx", "m.onnx", *flags)
    assert done.returncode == 0, done.stderr
    assert operators(tmp_path / "m.onnx") == ["Gather"]
    assert_looks_up(tmp_path / "m.onnx")
    assert not [name for name in names_in(tmp_path) if name.startswith(".")]


def test_a_kill_at_any_time_leaves_a_whole_model_and_the_next_run_clears_up(slim, program, tmp_path):
    kills = 16
    save_lookup(tmp_path / "m.onnx", columns=6000)
    start = time.monotonic()
    assert slim("m.onnx", "m.onnx").returncode == 0
    seconds = time.monotonic() - start
    interrupted = 0
    for kill in range(kills):
        save_lookup(tmp_path / "m.onnx", columns=6000)
        with subprocess.Popen([program, "m.onnx", "m.onnx", "--quiet"], cwd=tmp_path) as run:
            time.sleep(seconds * kill / kills)
            run.kill()
        interrupted += run.returncode != 0
        assert_looks_up(tmp_path / "m.onnx")
        done = slim("m.onnx", "m.onnx")
        assert done.returncode == 0, done.stderr
        assert names_in(tmp_path) == ["lookup.data", "m.onnx"]
        assert_looks_up(tmp_path / "m.onnx")
    assert interrupted > 0


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C would reach the tests too")
def test_ctrl_c_leaves_nothing_behind(program, tmp_path):
    save_lookup(tmp_path / "m.onnx", columns=6000)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    before = names_in(tmp_path)
    # On Linux only the check's files have names. Wine keeps those elsewhere, but there the output has a hidden name.
    environment = os.environ | ({} if program.endswith(".exe") else {"TMPDIR": str(scratch)})
    command = [program, "m.onnx", "out.onnx", "--model-check"]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell ignores it for background jobs
    with subprocess.Popen(command, cwd=tmp_path, env=environment, preexec_fn=heed_ctrl_c) as run:
        while (names_in(tmp_path), names_in(scratch)) == (before, []) and run.poll() is None:
            time.sleep(0.002)
        run.send_signal(signal.SIGINT)
    assert run.returncode != 0
    assert (names_in(tmp_path), names_in(scratch)) == (before, [])


@pytest.mark.parametrize("output", ["M.onnx", "OUT.onnx", "Out.onnx.Data"])
def test_a_name_in_other_capitals_does_not_damage_the_input(slim, tmp_path, output):
    save_lookup(tmp_path / "m.onnx", location="out.onnx.data")
    done = slim("m.onnx", f"../{tmp_path.name.upper() if ignores_capitals(tmp_path) else tmp_path.name}/{output}")
    # Windows and macOS take both spellings for one file. Then the run is in place, or is refused.
    assert done.returncode == 0 or "input model" in done.stderr
    models = [path for path in tmp_path.iterdir() if path.name in ("m.onnx", output)]
    assert models
    for model in models:
        assert_looks_up(model)


def test_a_baseline_names_models_as_on_linux(slim, tmp_path):
    (tmp_path / "dist/onnx").mkdir(parents=True)
    save_lookup(tmp_path / "dist/onnx/m.onnx")
    assert slim("--inspect", "dist", "--json", "base.json").returncode == 0
    (model,) = json.loads((tmp_path / "base.json").read_bytes())["models"]
    assert (model["name"], model["path"]) == ("onnx/m.onnx", "dist/onnx/m.onnx")
    assert slim("--inspect", "dist", "--baseline", "base.json", "--max-growth", "0%").returncode == 0


def test_slims_the_newest_opset(slim, tmp_path):
    text = """<ir_version: 14, opset_import: ["": 29]>
        g (float[n] x) => (float[n] y) <float two = {2}> { same = Identity(x)  k = Neg(two)  y = Mul(same, k) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "in.onnx")
    done = slim("in.onnx", "out.onnx", "--model-check")
    assert done.returncode == 0, done.stderr
    assert operators(tmp_path / "out.onnx") == ["Mul"]
    assert onnx.load(tmp_path / "out.onnx").opset_import[0].version == 29


def test_runs_on_one_output_leave_a_model_with_its_own_data(program, tmp_path):
    for columns in range(500, 504):
        save_lookup(tmp_path / f"{columns}.onnx", columns, f"{columns}.data")
    commands = [[program, f"{columns}.onnx", "out.onnx", "--quiet"] for columns in range(500, 504)]
    runs = [subprocess.Popen(command, cwd=tmp_path) for command in commands]
    assert [run.wait() for run in runs] == [0] * 4
    assert_looks_up(tmp_path / "out.onnx")


@pytest.mark.skipif(sys.platform != "win32", reason="only a file that a Windows program holds cannot be replaced")
def test_an_output_that_is_open_is_kept(slim, tmp_path):
    save_lookup(tmp_path / "m.onnx")
    with (tmp_path / "m.onnx").open("rb"):
        done = slim("m.onnx", "m.onnx")
    assert (done.returncode, "another program has it open" in done.stderr) == (1, True)
    assert names_in(tmp_path) == ["lookup.data", "m.onnx"]
    assert_looks_up(tmp_path / "m.onnx")


def test_folds_and_checks_with_inputs_from_an_archive(slim, needs_runtime, tmp_path):
    np.savez_compressed(tmp_path / "inputs.npz", x=np.ones((2, 4), np.float32))
    done = slim(needs_runtime.name, "out.onnx", "--model-check", "--model-check-inputs", "inputs.npz")
    assert done.returncode == 0, done.stderr
    (determinant,) = onnx.load(tmp_path / "out.onnx").graph.initializer
    assert numpy_helper.to_array(determinant).item() == pytest.approx(-2)
