version: 2
base: openvino
fences: false
