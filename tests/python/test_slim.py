import importlib.metadata
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxslim_cpp
import pytest
from onnxslim_cpp import SlimError, slim

CNN = Path(__file__).parents[2] / "models/mish_cnn.onnx"


def results(model):
    image = np.random.default_rng(0).normal(size=(2, 3, 32, 32)).astype(np.float32)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"image": image})[0]


def assert_slimmed(model):
    onnx.checker.check_model(model)
    assert "Mish" in {node.op_type for node in model.graph.node}
    np.testing.assert_allclose(results(model), results(onnx.load(CNN)), atol=1e-5)


@pytest.fixture(autouse=True)
def leaves_no_temporary_file(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert list(folder.iterdir()) == []


def test_the_command_the_module_and_the_wheel_have_one_version():
    printed = subprocess.check_output(["onnxslim-cpp", "--version"], text=True)
    assert printed.split()[-1] == onnxslim_cpp.__version__ == importlib.metadata.version("onnxslim-cpp")
    assert (Path(onnxslim_cpp.__file__).parent / "py.typed").exists()


def test_the_command_passes_on_its_exit_code(tmp_path):
    assert subprocess.call(["onnxslim-cpp", tmp_path / "absent.onnx", tmp_path / "out.onnx"]) == 1


def test_paths_need_no_other_package(tmp_path):
    code = "import sys, onnxslim_cpp; onnxslim_cpp.slim(*sys.argv[1:])"
    subprocess.run([sys.executable, "-S", "-c", code, CNN, tmp_path / "out.onnx"], check=True)
    assert_slimmed(onnx.load(tmp_path / "out.onnx"))


@pytest.mark.parametrize("form", [str, Path, onnx.load])
def test_returns_the_model_and_prints_nothing(form, capsys):
    assert_slimmed(slim(form(CNN)))
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("form", [str, onnx.load])
def test_writes_the_model_and_prints_the_table(form, tmp_path, capsys):
    assert slim(form(CNN), output_model=tmp_path / "out.onnx") is None
    assert_slimmed(onnx.load(tmp_path / "out.onnx"))
    assert "Softplus" in capsys.readouterr().out


def test_a_path_may_look_like_a_flag(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("-é in.onnx").write_bytes(CNN.read_bytes())
    slim("-é in.onnx", "--out")
    assert_slimmed(onnx.load("--out"))


def test_a_returned_model_holds_its_external_weights():
    assert_slimmed(slim(CNN, save_as_external_data=True))


@pytest.mark.parametrize("limit", [2**31 - 1, 1000])
def test_the_given_model_stays_as_it_is_also_past_protobufs_limit(limit, monkeypatch, tmp_path):
    monkeypatch.setattr("onnxslim_cpp._slim.PROTOBUF_LIMIT", limit)
    model = onnx.load(CNN)
    slim(model, tmp_path / "out.onnx")
    assert model == onnx.load(CNN)
    assert (tmp_path / "out.onnx.data").exists() == (limit == 1000)
    assert_slimmed(onnx.load(tmp_path / "out.onnx"))


def test_only_force_replaces_a_file_from_elsewhere(tmp_path):
    (tmp_path / "net.py").write_text("import torch")
    with pytest.raises(SlimError, match="--force"):
        slim(onnx.load(CNN), tmp_path / "net.py")
    assert (tmp_path / "net.py").read_text() == "import torch"
    slim(CNN, tmp_path / "net.py", force=True)
    slim(onnx.load(CNN), tmp_path / "net.py")
    assert_slimmed(onnx.load(tmp_path / "net.py"))


@pytest.mark.parametrize("external", [False, True])
def test_a_model_goes_back_to_the_file_that_it_was_loaded_from(external, tmp_path):
    path = tmp_path / "net.onnx"
    onnx.save(onnx.load(CNN), path, save_as_external_data=external, location="net.bin")
    retrained = onnx.load(path)
    retrained.graph.initializer[0].raw_data = bytes(len(retrained.graph.initializer[0].raw_data))
    with pytest.raises(SlimError, match="not an earlier result"):
        slim(retrained, path)
    slim(onnx.load(path), path)
    assert_slimmed(onnx.load(path))


def test_a_failure_has_the_programs_message(tmp_path):
    (tmp_path / "empty.onnx").touch()
    with pytest.raises(SlimError, match=r"empty\.onnx.*it is empty") as failure:
        slim(tmp_path / "empty.onnx", tmp_path / "out.onnx")
    assert failure.value.exit_code == 1
    assert not (tmp_path / "out.onnx").exists()
    with pytest.raises(SlimError, match=r"<ModelProto>.*it is empty"):
        slim(onnx.ModelProto())


def test_a_warning_reaches_stderr(capsys):
    model = onnx.load(CNN)
    model.opset_import[0].version = 99
    assert len(slim(model).graph.node) == len(model.graph.node)
    assert "warning" in capsys.readouterr().err


def test_wrong_calls_are_refused(tmp_path):
    with pytest.raises(TypeError, match="did you mean 'model_check'"):
        slim(CNN, modelcheck=True)
    with pytest.raises(TypeError, match="not bytes"):
        slim(CNN.read_bytes())
    with pytest.raises(TypeError, match="save each array"):
        slim(CNN, model_check_inputs={"image": np.array([1, 3, 32, 32])})
    with pytest.raises(ValueError, match="is a folder"):
        slim(tmp_path)
    with pytest.raises(ValueError, match="takes no output_model"):
        slim([CNN], tmp_path / "out.onnx")


def test_data_is_any_iterable_of_dicts_and_the_report_comes_back(tmp_path):
    random = np.random.default_rng(0)
    samples = ({"image": random.normal(size=(3, 32, 32)).tolist(), "caption": "a cat"} for _ in range(5))
    report = onnxslim_cpp.slim_with_report(CNN, tmp_path / "out.onnx", quantize="q8", data=samples)
    loss = report["models"][1]["loss"]
    assert (loss["samples"], len(loss["input_sets"])) == ("real", 5)

    with pytest.raises(ValueError, match="only once"):
        slim(CNN, tmp_path / "out.onnx", quantize="q8", data=samples)
    with pytest.raises(SlimError, match=r"sample 1 of '<data>.000.npz' does not fit") as failure:
        onnxslim_cpp.slim_with_report(CNN, tmp_path / "out.onnx", quantize="q8", data={"image": np.ones((1, 5, 8, 8))})
    assert failure.value.report["errors"][0]["kind"] == "input"


def test_rows_of_different_lengths_are_samples_of_their_own(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[N,S] x) => (float[N,S] y) { y = Sin(x) }""")
    report = onnxslim_cpp.slim_with_report(
        model, tmp_path / "out.onnx", dtype="fp16", data={"x": [[1, 2], [1], [3]] * 2}
    )
    assert len(report["models"][1]["loss"]["input_sets"]) == 2
