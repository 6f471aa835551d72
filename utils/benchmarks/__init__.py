"""Real models, their samples, and measurements of quant-opt beside ONNX Runtime."""
