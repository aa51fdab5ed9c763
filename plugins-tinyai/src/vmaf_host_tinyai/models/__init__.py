"""From an ONNX file to numbers: the gate, the sidecar and the runtime."""
