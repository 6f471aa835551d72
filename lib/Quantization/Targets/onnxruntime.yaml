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
  # Nothing was measured. A core at 2.7 GHz with two 128-bit pipes does 8 float
  # multiply-adds in a cycle, or 32 of bytes. Other work takes 3 times as long as
  # with `vnni` if it uses vectors, twice as long if it waits for memory, and
  # otherwise 1.8 times. The runtime has no blocked layout here.
  arm:
    measured: false
    block_matmul: 0.022
    block_scale: 0
    call: 7000
    copy: 0.0606
    dequantize: 0.342
    direct_result: 0.186
    far_byte: 0.0536
    float_element: 0.384
    float_matmul: 0.05
    float_pack: 0.00193
    float_patch: 0.435
    float_pool: 0.286
    float_result: 0.0939
    function: 1.46
    gate: 6.03
    group: 95.4
    integer_conv: 0.014
    integer_depthwise: 0.06
    integer_element: 0.289
    integer_matmul: 0.014
    integer_patch: 0.0981
    integer_pool: 1.65
    integer_result: 0.834
    integer_run: 10.2
    integer_tap: 1.98
    node: 686
    norm: 1.32
    odd_depthwise: 0.09
    quantize: 0.259
    reduce: 0.378
    resize: 1.22
    row: 9.54
    scalar: 0.97
    sigmoid: 0.72
    silu: 0.45
    softmax: 1.03
    step_byte: 0.00526
    table: 0.846
    transpose: 0.202
    unsigned_matmul: 0.014
    vector_pool: 0.0858
    weight_byte: 0.0181
  # These were fitted to the kernels for AVX2, but on a Zen 5 whose newer
  # instructions were hidden from the runtime. The prices of multiply-adds are
  # within 11% of those that a Zen 3 measured for an earlier count of the work.
  avx2:
    measured: false
    block_matmul: 0.0219
    block_scale: 0.103
    call: 2960
    copy: 0.0249
    dequantize: 0.116
    direct_result: 0.127
    far_byte: 0.0445
    float_conv: 0.0156
    float_depthwise: 0.0334
    float_edge: 0.453
    float_element: 0.151
    float_load: 0.178
    float_matmul: 0.0211
    float_pack: 0.00488
    float_patch: 0.167
    float_pointwise: 0.0161
    float_pool: 0.246
    float_result: 0.00717
    function: 0.891
    gate: 2.64
    group: 46.1
    integer_conv: 0.00997
    integer_depthwise: 0.0465
    integer_element: 0.109
    integer_matmul: 0.0106
    integer_patch: 0.00625
    integer_pool: 0.74
    integer_result: 0.242
    integer_run: 4.63
    integer_tap: 0.594
    node: 453
    norm: 0.517
    odd_depthwise: 0.0974
    quantize: 0.285
    reduce: 0.132
    reorder: 0.134
    resize: 0.697
    row: 5.48
    scalar: 0.53
    sigmoid: 0.232
    silu: 0.348
    softmax: 0.611
    step_byte: 0.00604
    table: 0.295
    transpose: 0.0805
    unsigned_matmul: 0.0147
    vector_pool: 0.0239
    weight_byte: 0.0116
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
