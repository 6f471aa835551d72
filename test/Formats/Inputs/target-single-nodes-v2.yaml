version: 2
integer_only: true
floats: false
single_nodes: true
ops: [matmul, neg, gelu, add, reshape]
