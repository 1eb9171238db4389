"""Slims ONNX models with the onnxslim-cpp program, which this package holds."""

from ._options import Options
from ._program import SlimError, binary_path
from ._slim import slim, slim_with_report
from ._version import __version__

__all__ = ["Options", "SlimError", "__version__", "binary_path", "slim", "slim_with_report"]
