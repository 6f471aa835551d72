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
    block_scale: 0.169
    call: 5960
    copy: 0.0561
    dequantize: 0.378
    direct_result: 0.188
    far_byte: 0.0774
    float_element: 0.285
    float_matmul: 0.05
    float_pack: 0.336
    float_patch: 0.231
    float_pool: 0.18
    float_result: 0.105
    function: 1.43
    gate: 4.53
    group: 118
    integer_conv: 0.014
    integer_depthwise: 0.06
    integer_element: 0.375
    integer_matmul: 0.014
    integer_patch: 0.154
    integer_pool: 1.42
    integer_result: 1.27
    integer_run: 5.45
    integer_tap: 2.61
    node: 799
    norm: 1.31
    odd_depthwise: 0.09
    quantize: 0.226
    reduce: 0.573
    resize: 1.07
    row: 10.8
    scalar: 0.952
    sigmoid: 0.825
    silu: 0.522
    softmax: 0.789
    step_byte: 0.0125
    table: 0.975
    transpose: 0.15
    unsigned_matmul: 0.014
    vector_pool: 0.0825
    weight_byte: 0.0171
  # These are the prices of `vnni`, scaled by what a Zen 3 measured for broader kinds of work.
  avx2:
    measured: false
    block_matmul: 0.011
    block_scale: 0.0759
    call: 4470
    copy: 0.0292
    dequantize: 0.133
    direct_result: 0.127
    far_byte: 0.0522
    float_conv: 0.00965
    float_depthwise: 0.0182
    float_edge: 0.277
    float_element: 0.121
    float_load: 0.137
    float_matmul: 0.015
    float_pack: 0.151
    float_patch: 0.121
    float_pointwise: 0.01
    float_pool: 0.113
    float_result: 0.0471
    function: 0.664
    gate: 1.78
    group: 84
    integer_conv: 0.00636
    integer_depthwise: 0.027
    integer_element: 0.0683
    integer_matmul: 0.00538
    integer_patch: 0.0517
    integer_pool: 0.738
    integer_result: 0.857
    integer_run: 4.73
    integer_tap: 2.26
    node: 585
    norm: 0.733
    odd_depthwise: 0.0905
    quantize: 0.143
    reduce: 0.255
    reorder: 0.0992
    resize: 0.746
    row: 9.91
    scalar: 0.714
    sigmoid: 0.371
    silu: 0.235
    softmax: 0.335
    step_byte: 0.00842
    table: 0.44
    transpose: 0.0565
    unsigned_matmul: 0.0102
    vector_pool: 0.0371
    weight_byte: 0.0177
  # These were measured on a Zen 5.
  # The speed over float is off by 7% in the median, and 26% or less nine times in ten.
  vnni:
    measured: true
    block_matmul: 0.00518
    block_scale: 0.0562
    call: 3310
    copy: 0.0187
    dequantize: 0.126
    direct_result: 0.0626
    far_byte: 0.0387
    float_conv: 0.0083
    float_depthwise: 0.0178
    float_edge: 0.172
    float_element: 0.095
    float_load: 0.085
    float_matmul: 0.0117
    float_pack: 0.112
    float_patch: 0.0769
    float_pointwise: 0.00814
    float_pool: 0.1
    float_result: 0.0349
    function: 0.476
    gate: 1.51
    group: 65.5
    integer_conv: 0.00242
    integer_depthwise: 0.0224
    integer_element: 0.125
    integer_matmul: 0.00253
    integer_patch: 0.0514
    integer_pool: 0.79
    integer_result: 0.422
    integer_run: 3.03
    integer_tap: 1.45
    node: 444
    norm: 0.436
    odd_depthwise: 0.075
    quantize: 0.0752
    reduce: 0.191
    reorder: 0.094
    resize: 0.596
    row: 6.01
    scalar: 0.529
    sigmoid: 0.275
    silu: 0.174
    softmax: 0.263
    step_byte: 0.00624
    table: 0.325
    transpose: 0.0501
    unsigned_matmul: 0.00479
    vector_pool: 0.0275
    weight_byte: 0.00853
