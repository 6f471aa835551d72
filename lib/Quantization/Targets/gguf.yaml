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
  # A token of a model with rows of 2048 took this long on two cores of a Zen 5.
  # llama.cpp repacks the quick ones when it loads them.
  times: {Q2_K: 0.85, Q3_K: 1.57, IQ4_XS: 1.82, Q4_K: 0.96, IQ4_NL: 1, Q4_0: 1,
          Q4_1: 1.62, Q5_K: 1.74, Q5_0: 1.67, Q5_1: 1.77, Q6_K: 1.74, Q8_0: 1.81}
ops:
  matmul: {float_result: always}
  gather:
