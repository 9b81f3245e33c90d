"""The tissue network's whole pipeline as one ONNX graph, which phones run."""
