# llama.cpp knows a model by the names of its tensors, so only their values may
# change. It multiplies each matrix by inputs that it rounds block by block.
version: 3
runtimes: []
activations: {dynamic: true}
blocks:
  kernels: true
  partial: false
  sizes: [32]
  formats: [Q2_K, Q3_K, IQ4_XS, Q4_K, IQ4_NL, Q4_0, Q4_1, Q5_K, Q5_0, Q5_1, Q6_K, Q8_0]
ops:
  matmul: {float_result: always}
  gather:
