# TensorRT wants Q/DQ only before weighted ops and on the residual input of a
# sum. It moves them through the other ops itself.
version: 3
base: onnxruntime
runtimes: []
activations:
  dynamic: false
  dynamic_lstm: false
  types: [int8]
  zero_point_bits: []
weights:
  expand_at_load: false
  types: [int8, int4]
  unblocked_types: [int8]
  zero_point: false
blocks: {types: [int4], sizes: [64, 128], partial: false, kernels: false}
channel_outputs: false
gathers_plain_integers: false
domains: []
float_bias: true
costs: false
stretches_attention: true
saturates_pairs: false
fusions: {residual_add: true}
ops:
  conv: {float_result: always, weights: [int8]}
  conv_transpose: {float_result: always, weights: [int8], scales_by_group: false}
  matmul: {float_result: always}
  recurrent: false
  shape: false
