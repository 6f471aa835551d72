# TFLite Micro, and the chips that Vela compiles its files for.
version: 3
runtimes: [litert-micro]
domains: [litert]
integer_only: true
floats: false
quantizes_constants: true
activations:
  types: [int8, int16]
  zero_point_bits: [8]
weights: {types: [int8, int4], zero_point: false}
channel_outputs: false
accepts_fair: true
except: [over_five_axes]
ops:
  conv: {except: [3d]}
  conv_transpose: {except: [3d, dilated, grouped]}
  matmul:
  add:
  avg_pool: {except: [3d, lopsided]}
  clamp:
  concat:
  global_avg_pool:
  hard_sigmoid:
  hard_swish: {activations: [int8]}
  leaky_relu:
  max:
  min:
  mul:
  prelu: {activations: [int8], except: [by_tensor]}
  reduce: {except: [max_16, min_16, prod]}
  select:
  sigmoid: {result_scale: fixed}
  softmax: {except: [log]}
  sub:
  tanh: {result_scale: fixed}
  depth_to_space: {activations: [int8]}
  expand:
  flatten:
  gather:
  max_pool:
  pad:
  reshape:
  resize: {result_scale: input, except: [antialias, cubic, linear_16]}
  slice:
  tile:
  squeeze:
  transpose:
  unsqueeze:
