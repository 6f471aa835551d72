# TensorRT wants Q/DQ only before weighted ops and on the residual input of a
# sum. It moves them through the other ops itself.
version: 2
base: onnxruntime
activations:
  types: [int8]
  zero_point_bits: []
weights:
  types: [int8, int4]
  zero_point: false
float_bias: true
saturates_pairs: false
fusions: {residual_add: true}
ops:
  conv: {float_result: always}
  conv_transpose: {float_result: always, scales_by_group: false}
  matmul: {float_result: always}
  shape: false
