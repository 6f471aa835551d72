version: 2
domains: [com.microsoft]
activations: {dynamic: true}
weights: {expand_at_load: true}
ops: [matmul, recurrent]
