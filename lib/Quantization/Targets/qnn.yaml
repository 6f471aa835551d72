# Qualcomm's HTP, through ONNX Runtime's QNN provider. It takes a QDQ file as
# one partition if no node computes in float.
version: 3
integer_only: true
floats: false
runtimes: [qnn]
quantizes_constants: true
fusions: {batched_bias: false}
activations:
  types: [uint8, uint16]
weights:
  types: [int8, int4]
  zero_point: false
channel_outputs: false
except: [over_five_axes]
ops:
  conv: {except: [3d_dilated]}
  conv_transpose: {except: [dilated, grouped, output_padding]}
  matmul:
  abs:
  add:
  avg_pool: {except: [dilated, lopsided]}
  clamp:
  concat:
  cos:
  div:
  elu:
  exp:
  gelu:
  global_avg_pool:
  hard_sigmoid:
  hard_swish:
  layer_norm: {except: [five_axes]}
  leaky_relu:
  log:
  max:
  min:
  mul:
  neg:
  pow:
  prelu: {except: [by_tensor]}
  reduce: {except: [prod]}
  select:
  sigmoid:
  sin:
  softmax:
  softplus:
  sqrt:
  sub:
  tanh:
  shape:
  depth_to_space:
  expand:
  flatten:
  gather:
  max_pool: {except: [3d, dilated]}
  pad: {except: [wrap]}
  reshape:
  resize: {except: [antialias, channels, nearest_fractional, nearest_not_2d, symmetric]}
  slice:
  tile:
  squeeze:
  transpose:
  unsqueeze:
