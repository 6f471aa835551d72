# OpenVINO turns each Q/DQ pair into a FakeQuantize, and fuses from there.
version: 3
base: onnxruntime
runtimes: [openvino]
activations:
  dynamic: false
  dynamic_lstm: false
  types: [uint8, int8]
weights:
  expand_at_load: false
  types: [int8, uint8, int4, uint4]
  zero_point_in_kernels: false
blocks: {partial: false, kernels: false}
float_bias: true
costs: false
stretches_attention: true
domains: []
pairs_within_taps: true
ops:
  # Its recurrent kernels need weights that are plain constants.
  recurrent: false
  # Its kernel for grouped 3-D convolutions is wrong. With AVX-512 VNNI, so is
  # that for many thin ones.
  conv:
    float_result: allowed
    one_weight_zero_point: false
    except: [3d_grouped, 1d_thin, 2d_thin, 3d_thin]
  conv_transpose: {scales_by_group: false}
  # A Q with a second reader would not fold.
  shape: false
  # These run on floats, fused into the layer before.
  leaky_relu: false
  sigmoid: false
  # It gets the scales of a concatenation of integers wrong.
  concat: false
