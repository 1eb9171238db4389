import onnx
import onnx.parser
import pytest


@pytest.fixture
def needs_runtime(tmp_path):
    """A model file with a determinant, -2, that only ONNX Runtime can fold."""
    path = tmp_path / "det.onnx"
    text = """
        <ir_version: 8, opset_import: ["": 17]>
        g (float[n, 4] x) => (float[n, 4] y) <float[2, 2] m = {1, 2, 3, 4}> {
          d = Det(m)
          y = Mul(x, d)
        }"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path
