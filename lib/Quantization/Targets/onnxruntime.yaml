# The ops that ONNX Runtime's CPU provider fuses into integer kernels.
version: 2
saturates_pairs: true
domains: [com.microsoft]
ops:
  conv: {one_weight_zero_point: true}
  # It runs in float, and is quantized for its size and for other providers.
  conv_transpose: {float_result: allowed, scales_by_group: true}
  matmul: {float_result: allowed}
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
