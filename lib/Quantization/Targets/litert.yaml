# The ops that LiteRT's delegate for CPUs, XNNPACK, runs on integers.
version: 3
runtimes: [litert]
domains: [litert, litert.custom]
activations: {types: [int8], dynamic: true}
# Weights of 16 bits are written as halves, for layers that compute in float.
weights: {types: [int8, int4, int16], zero_point: false, expand_at_load: true}
channel_outputs: false
accepts_fair: true
stretches_attention: false
uniform_kernels: true
ops:
  conv: {except: [3d]}
  conv_transpose: {except: [3d, dilated, grouped]}
  matmul: {except: [by_tensor]}
  recurrent:
  add:
  avg_pool: {except: [3d, lopsided]}
  clamp: {result_scale: input}
  concat:
  elu:
  gelu:
  global_avg_pool:
  hard_sigmoid:
  hard_swish:
  leaky_relu:
  mul:
  reduce: {except: [max, min, prod]}
  sigmoid: {result_scale: fixed}
  silu:
  sub:
  tanh: {result_scale: fixed}
  depth_to_space:
  flatten:
  gather:
  max_pool:
  pad:
  reshape:
  resize: {result_scale: input, except: [antialias, cubic]}
  slice:
  tile:
  squeeze:
  transpose:
  unsqueeze:
# Nanoseconds on one thread. `utils/bench --fit-costs --litert` prints a class.
costs:
  # These were measured on a Zen 5.
  # The speed over float is off by 6% in the median, and 32% or less nine times in ten.
  vnni:
    measured: true
    call: 501
    copy: 0.023
    dequantize: 0.0352
    direct_result: 0.0996
    far_byte: 0.00254
    float_conv: 0
    float_depthwise: 0.0414
    float_edge: 0.157
    float_element: 0.0281
    float_load: 0.145
    float_matmul: 0.00781
    float_pack: 0.0104
    float_patch: 0.0362
    float_pointwise: 0
    float_pool: 0.202
    float_result: 0.0551
    function: 0.0863
    gate: 2.2
    group: 2.15
    integer_conv: 0.00217
    integer_depthwise: 0.0281
    integer_element: 0.0492
    integer_matmul: 0.00172
    integer_patch: 0
    integer_pool: 0.293
    integer_result: 0.103
    integer_run: 0
    integer_tap: 0
    node: 15.5
    norm: 1.04
    odd_depthwise: 0.029
    quantize: 0.0185
    reduce: 0.0792
    resize: 0.176
    row: 1.31
    scalar: 0.0258
    sigmoid: 0.211
    silu: 0.159
    softmax: 0.404
    step_byte: 0.0385
    table: 0.0365
    transpose: 0.00502
    vector_pool: 0.0404
    weight_byte: 0.00608
