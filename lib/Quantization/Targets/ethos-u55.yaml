# Arm's Ethos-U55 and U65, through Vela.
version: 3
base: ethos-u85
ops:
  conv_transpose: {except: [3d, odd_strides, strided_16]}
  matmul: {except: [by_tensor_16]}
tosa:
  argmax: {bits: [8], max_extent: 127}
  arithmetic_right_shift: {bits: [32]}
  conv3d: {max_kernel_depth: 1}
  depthwise_conv2d: {max_stride: 3}
  logical_left_shift: {bits: [32]}
  matmul: {bits: [8]}
  reduce_max: {bits: [8, 16]}
  reduce_min: {bits: [8, 16]}
  resize: {factors: [1, 2, 4, 8]}
  table: {bits: [8]}
  transpose: {max_extent: 65536}
  bitwise_and: false
  bitwise_not: false
  bitwise_or: false
  bitwise_xor: false
  equal: false
  gather: false
  greater: false
  greater_equal: false
  intdiv: false
  logical_and: false
  logical_not: false
  logical_or: false
  logical_right_shift: false
  logical_xor: false
  reduce_all: false
  reduce_any: false
  scatter: false
  select: false
