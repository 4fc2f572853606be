"""The network for queries on a CPU, in NumPy and ONNX Runtime. Nothing here imports torch."""

import os

# ONNX Runtime's official builds report to Microsoft, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
