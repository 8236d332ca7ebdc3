"""The exported model: the whole pipeline as one ONNX file, with one lowering a runtime step."""
