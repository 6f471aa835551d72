version: 2
base: onnxruntime
domains: []
weights: {expand_at_load: false}
