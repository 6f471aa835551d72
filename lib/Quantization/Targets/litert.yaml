# The ops that LiteRT's delegate for CPUs, XNNPACK, runs on integers.
version: 3
runtimes: [litert]
domains: [litert, litert.custom]
activations: {types: [int8], dynamic: true}
weights: {types: [int8, int4], zero_point: false}
blocks: {types: [int8], sizes: [1048576]}
channel_outputs: false
stretches_attention: false
ops:
  conv: {except: [3d]}
  conv_transpose: {except: [3d, dilated, grouped]}
  matmul: {except: [by_tensor]}
  recurrent:
  add:
  avg_pool: {except: [3d, lopsided]}
  clamp: {result_scale: input}
  concat:
  global_avg_pool:
  hard_sigmoid:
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
# Nanoseconds on one thread. `utils/bench --fit-costs` prints a class.
costs:
  # These were measured on a Zen 5.
  # The speed over float is off by 7% in the median, and 26% or less nine times in ten.
  vnni:
    measured: true
    block_matmul: 0.00615
    block_scale: 0
    call: 3890
    copy: 0.0202
    dequantize: 0.114
    direct_result: 0.0619
    far_byte: 0.0268
    float_conv: 0.00985
    float_depthwise: 0.0112
    float_edge: 0.482
    float_element: 0.128
    float_load: 0.0608
    float_matmul: 0.011
    float_pack: 0.000642
    float_patch: 0.145
    float_pointwise: 0.00884
    float_pool: 0.159
    float_result: 0.0313
    function: 0.485
    gate: 2.01
    group: 53
    integer_conv: 0.00256
    integer_depthwise: 0.015
    integer_element: 0.0962
    integer_matmul: 0.00264
    integer_patch: 0.0327
    integer_pool: 0.919
    integer_result: 0.278
    integer_run: 5.69
    integer_tap: 1.1
    node: 381
    norm: 0.441
    odd_depthwise: 0.0724
    quantize: 0.0862
    reduce: 0.126
    reorder: 0.105
    resize: 0.679
    row: 5.3
    scalar: 0.539
    sigmoid: 0.24
    silu: 0.15
    softmax: 0.345
    step_byte: 0.00263
    table: 0.282
    transpose: 0.0674
    unsigned_matmul: 0.00622
    vector_pool: 0.0286
    weight_byte: 0.00907
