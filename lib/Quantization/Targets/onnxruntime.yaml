# The ops that ONNX Runtime's CPU provider fuses into integer kernels.
version: 3
runtimes: [onnxruntime]
saturates_pairs: true
domains: [com.microsoft]
activations: {dynamic: true, dynamic_lstm: true}
blocks: {kernels: true}
weights: {expand_at_load: true}
stretches_attention: false
ops:
  conv: {one_weight_zero_point: true}
  # It runs in float, and is quantized for its size and for other providers.
  conv_transpose: {float_result: allowed, scales_by_group: true}
  matmul: {float_result: allowed}
  recurrent:
  add:
  avg_pool:
  concat:
  global_avg_pool:
  leaky_relu:
  mul:
  sigmoid:
  shape:
  depth_to_space:
  expand:
  flatten:
  gather:
  max_pool:
  reshape:
  resize: {shared_scale: true}
  slice:
  tile:
  squeeze:
  transpose:
  unsqueeze:
# Nanoseconds on one thread. `utils/bench --fit-costs` prints a class.
costs:
  # The speed over float is off by 8% in the median, and 27% or less nine times in ten.
  avx2:
    measured: true
    copy: 0.11
    dequantize: 0.193
    float_conv: 0.015
    float_depthwise: 0.0349
    float_element: 0.127
    float_load: 0.235
    float_matmul: 0.0233
    float_patch: 0.233
    float_pointwise: 0.0166
    float_pool: 0.0581
    function: 0.441
    gate: 1.87
    group: 97.3
    integer_conv: 0.0102
    integer_depthwise: 0.0426
    integer_element: 0.0376
    integer_matmul: 0.0113
    integer_patch: 0.0531
    integer_pool: 0.283
    integer_result: 0.398
    integer_tap: 1.23
    node: 898
    norm: 0.973
    quantize: 0.368
    reduce: 0.179
    reorder: 0.306
    resize: 0.678
    row: 8.74
    softmax: 0.486
    table: 0.253
    transpose: 0.0835
    weight_byte: 0.0145
  # The speed over float is off by 9% in the median, and 34% or less nine times in ten.
  vnni:
    measured: true
    copy: 0.0705
    dequantize: 0.183
    float_conv: 0.0129
    float_depthwise: 0.0341
    float_element: 0.0999
    float_load: 0.146
    float_matmul: 0.0182
    float_patch: 0.148
    float_pointwise: 0.0135
    float_pool: 0.0515
    function: 0.316
    gate: 1.59
    group: 75.9
    integer_conv: 0.00388
    integer_depthwise: 0.0353
    integer_element: 0.0688
    integer_matmul: 0.00531
    integer_patch: 0.0528
    integer_pool: 0.303
    integer_result: 0.196
    integer_tap: 0.788
    node: 681
    norm: 0.579
    quantize: 0.194
    reduce: 0.134
    reorder: 0.29
    resize: 0.542
    row: 5.3
    softmax: 0.381
    table: 0.187
    transpose: 0.0741
    weight_byte: 0.00697
