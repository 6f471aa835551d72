version: 1
name: npu
base: tosa
activations: {types: [int8], zero_point_bits: []}
rounding: [shift]
max_tables: 4
ops:
  matmul: {weights: [int8], except: [by_tensor]}
  softmax: false
