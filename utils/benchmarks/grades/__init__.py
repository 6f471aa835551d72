"""Sets each grade of the check beside the real loss on a task, in ONNX Runtime."""
