"""What a run has learned, for use elsewhere: ONNX files, and wrappers for other environments."""
