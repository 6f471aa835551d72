# TOSA 1.0's integer profile, with the int16 extension.
version: 3
integer_only: true
activations:
  types: [int8, int16]
  zero_point_bits: [8]
weights:
  types: [int8, int4, int2]
# `double` needs the doubleround extension.
rounding: [single, double, shift]
tables: true
ops:
  conv: {one_weight_zero_point: true}
  conv_transpose: {one_weight_zero_point: true, scales_by_group: true, except: [3d]}
  matmul: {one_weight_zero_point: true}
  add:
  avg_pool: {except: [3d]}
  clamp:
  concat:
  div: {except: [by_tensor]}
  global_avg_pool:
  layer_norm:
  leaky_relu:
  max:
  min:
  mul:
  prelu: {except: [by_tensor]}
  reduce: {except: [prod]}
  select:
  softmax: {except: [log]}
  sub:
  shape:
  depth_to_space:
  expand:
  flatten:
  gather:
  max_pool:
  pad:
  reshape:
  resize:
  slice:
  tile:
  squeeze:
  transpose:
  unsqueeze:
