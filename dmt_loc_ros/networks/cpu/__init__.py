"""The network for queries on a CPU, in NumPy and ONNX Runtime. Nothing here imports torch."""
