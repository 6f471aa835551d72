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
  # Writing one token with GPT-2 took this long on two cores of a Zen 5.
  times: {Q2_K: 0.83, Q3_K: 1.34, IQ4_XS: 1.25, Q4_K: 0.98, IQ4_NL: 1.02, Q4_0: 1,
          Q4_1: 1.27, Q5_K: 1.38, Q5_0: 1.33, Q5_1: 1.37, Q6_K: 1.6, Q8_0: 1.36}
ops:
  matmul: {float_result: always}
  gather:
