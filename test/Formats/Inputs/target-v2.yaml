version: 2
base: openvino
ops:
  conv_transpose: {scales_by_group: true}
