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
    call: 7310
    copy: 0.0615
    dequantize: 0.354
    direct_result: 0.16
    far_byte: 0.0532
    float_element: 0.378
    float_matmul: 0.05
    float_pack: 0.057
    float_patch: 0.447
    float_pool: 0.277
    float_result: 0.0888
    function: 1.46
    gate: 6.18
    group: 95.8
    integer_conv: 0.014
    integer_depthwise: 0.06
    integer_element: 0.315
    integer_matmul: 0.014
    integer_patch: 0.111
    integer_pool: 1.72
    integer_result: 1.01
    integer_run: 7.36
    integer_tap: 2.36
    node: 653
    norm: 1.33
    odd_depthwise: 0.09
    quantize: 0.261
    reduce: 0.378
    resize: 1.24
    row: 9.86
    scalar: 0.983
    sigmoid: 0.726
    silu: 0.453
    softmax: 1.03
    step_byte: 0.005
    table: 0.867
    transpose: 0.204
    unsigned_matmul: 0.014
    vector_pool: 0.0825
    weight_byte: 0.0146
  # These were fitted to the kernels for AVX2, but on a Zen 5 whose newer
  # instructions were hidden from the runtime. The prices of multiply-adds are
  # within 20% of those that a Zen 3 measured for an earlier count of the work.
  avx2:
    measured: false
    block_matmul: 0.0218
    block_scale: 0.104
    call: 3240
    copy: 0.0258
    dequantize: 0.121
    direct_result: 0.131
    far_byte: 0.0417
    float_conv: 0.0146
    float_depthwise: 0.0358
    float_edge: 0
    float_element: 0.15
    float_load: 0.209
    float_matmul: 0.0212
    float_pack: 0.0233
    float_patch: 0.168
    float_pointwise: 0.0141
    float_pool: 0.267
    float_result: 0
    function: 0.901
    gate: 2.69
    group: 47.4
    integer_conv: 0.00946
    integer_depthwise: 0.0477
    integer_element: 0.13
    integer_matmul: 0.0101
    integer_patch: 0.0245
    integer_pool: 0.758
    integer_result: 0.398
    integer_run: 2.66
    integer_tap: 0.817
    node: 419
    norm: 0.533
    odd_depthwise: 0.085
    quantize: 0.291
    reduce: 0.135
    reorder: 0.145
    resize: 0.707
    row: 5.66
    scalar: 0.536
    sigmoid: 0.24
    silu: 0.356
    softmax: 0.615
    step_byte: 0.00577
    table: 0.303
    transpose: 0.0823
    unsigned_matmul: 0.0117
    vector_pool: 0.0244
    weight_byte: 0.0112
  # These were measured on a Zen 5.
  # The speed over float is off by 6% in the median, and 25% or less nine times in ten.
  vnni:
    measured: true
    block_matmul: 0.0061
    block_scale: 0
    call: 4060
    copy: 0.0205
    dequantize: 0.118
    direct_result: 0.0532
    far_byte: 0.0266
    float_conv: 0.00898
    float_depthwise: 0.0119
    float_edge: 0.198
    float_element: 0.126
    float_load: 0.0777
    float_matmul: 0.0111
    float_pack: 0.019
    float_patch: 0.149
    float_pointwise: 0.00796
    float_pool: 0.154
    float_result: 0.0296
    function: 0.487
    gate: 2.06
    group: 53.2
    integer_conv: 0.00241
    integer_depthwise: 0.0153
    integer_element: 0.105
    integer_matmul: 0.0025
    integer_patch: 0.037
    integer_pool: 0.953
    integer_result: 0.335
    integer_run: 4.09
    integer_tap: 1.31
    node: 363
    norm: 0.442
    odd_depthwise: 0.0687
    quantize: 0.0871
    reduce: 0.126
    reorder: 0.117
    resize: 0.688
    row: 5.48
    scalar: 0.546
    sigmoid: 0.242
    silu: 0.151
    softmax: 0.344
    step_byte: 0.0025
    table: 0.289
    transpose: 0.0679
    unsigned_matmul: 0.00519
    vector_pool: 0.0275
    weight_byte: 0.00732
