# What the back end runs on integers.
base: onnxruntime
ops:
  acme.mirror: true
  acme.square: true
