import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxslim_cpp import Options, SlimError, binary_path, slim

CNN = Path(__file__).parents[2] / "models/mish_cnn.onnx"


def ops(model):
    return [node.op_type for node in model.graph.node]


def shape(port):
    return [dim.dim_param or dim.dim_value for dim in port.type.tensor_type.shape.dim]


def test_each_flag_is_a_keyword_and_each_keyword_a_flag():
    usage = subprocess.check_output([binary_path(), "--help"], text=True)
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ +(?:-\w, +)?--([\w-]+)", usage, re.MULTILINE)}
    assert flags - {"compare", "list_passes", "version", "help"} == set(Options.__annotations__)


def test_onnxslims_defaults_change_nothing():
    lists = ["input_shapes", "inputs", "outputs", "skip_optimizations", "skip_fusion_patterns", "model_check_inputs"]
    switches = ["model_check", "no_shape_infer", "inspect", "dump_to_disk", "save_as_external_data", "verbose"]
    defaults = dict.fromkeys([*lists, "dtype", "size_threshold"]) | dict.fromkeys(switches, False)
    assert slim(CNN, **defaults) == slim(CNN, inputs=[]) == slim(CNN)


@pytest.mark.parametrize(
    "options",
    [
        {"input_shapes": ["image:5,3,32,32"]},
        {"input_shapes": "image:5,3,32,32"},
        {"input_shapes": {"image": [5, 3, 32, 32]}},
        {"input_shapes": {"image": np.array([5, 3, 32, 32])}},
        {"dim": {"batch": 5}},
        {"dim": ("batch=5",)},
    ],
)
def test_each_form_of_a_shape(options):
    assert shape(slim(CNN, **options).graph.output[0]) == [5, 10]


def test_none_and_names_are_dynamic_dims(needs_runtime):
    assert shape(slim(needs_runtime, input_shapes={"x": [None, "width"]}).graph.input[0]) == ["n", "width"]


@pytest.mark.parametrize("outputs", [["y:fp16", "d"], {"y": "fp16", "d": None}])
def test_each_form_of_the_outputs(outputs, needs_runtime):
    ports = slim(needs_runtime, outputs=outputs).graph.output
    types = [(port.name, port.type.tensor_type.elem_type) for port in ports]
    assert types == [("y", onnx.TensorProto.FLOAT16), ("d", onnx.TensorProto.FLOAT)]


@pytest.mark.parametrize("dtype", ["fp16", "float16"])
def test_each_spelling_of_a_dtype(dtype):
    assert slim(CNN, dtype=dtype).graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16


def test_rules_are_skipped(needs_runtime):
    assert "BatchNormalization" in ops(slim(CNN, skip_fusion_patterns=["FusionGemm", "FusionConvBN"]))
    assert ops(slim(needs_runtime, skip_optimizations=["constant_folding"])) == ["Det", "Mul"]
    assert ops(slim(needs_runtime, size_threshold=0)) == ["Det", "Mul"]
    assert ops(slim(needs_runtime, size_threshold=1e3)) == ["Mul"]


def test_the_check_takes_a_file_and_the_report_goes_to_stdout(needs_runtime, tmp_path, capsys):
    np.save(tmp_path / "x.npy", np.ones((7, 4), np.float32))
    slim(needs_runtime, model_check=True, model_check_inputs={"x": tmp_path / "x.npy"}, json="-")
    check = json.loads(capsys.readouterr().out)["models"][1]["check"]
    assert check["passed"]
    assert "7" in str(check["input_sets"])


def test_a_list_is_inspected(tmp_path, needs_runtime, capsys):
    assert slim([CNN, onnx.load(needs_runtime)], json=tmp_path / "report.json") is None
    assert [model["nodes"] for model in json.loads((tmp_path / "report.json").read_text())["models"]] == [153, 2]
    assert "Softplus" in capsys.readouterr().out


def test_a_folder_is_slimmed(needs_runtime, tmp_path_factory):
    output = tmp_path_factory.mktemp("output")
    slim(needs_runtime.parent, output, jobs=1)
    assert ops(onnx.load(output / needs_runtime.name)) == ["Mul"]


def test_a_failed_gate_raises_after_the_model_is_written(tmp_path):
    with pytest.raises(SlimError, match="nodes") as failure:
        slim(CNN, tmp_path / "out.onnx", max_nodes=3)
    assert failure.value.exit_code == 4
    assert "Mish" in ops(onnx.load(tmp_path / "out.onnx"))


def test_a_wrong_value_has_the_programs_message():
    with pytest.raises(SlimError, match="FusionGemm") as failure:
        slim(CNN, skip_fusion_patterns=["FusionGem"])
    assert failure.value.exit_code == 2
