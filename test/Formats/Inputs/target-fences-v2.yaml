version: 2
base: tensorrt
fences: true
