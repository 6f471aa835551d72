//===- SparseTensors.cpp - Makes sparse tensors dense ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Graphs.h"
#include "quantopt/Support/Limits.h"
#include "llvm/ADT/Sequence.h"

using namespace quantopt;
using namespace quantopt::onnx;

/// The indices are either positions in the flat tensor, or rows of coordinates.
static Error expand(SparseTensorProto &sparse, StringRef modelPath,
                    TensorProto &dense) {
  Shape shape(sparse.dims().begin(), sparse.dims().end());
  if (!isStatic(shape))
    return makeError("has a negative extent");
  QO_ASSIGN(Tensor values, takeTensor(*sparse.mutable_values(), modelPath));
  TensorDesc desc{values.getElementType(), shape};
  QO_TRY(checkLimits(desc));
  int64_t count = values.getNumElements();
  std::vector<int64_t> indices;
  if (count != 0) {
    QO_ASSIGN(Tensor given, takeTensor(*sparse.mutable_indices(), modelPath));
    indices = given.toVector<int64_t>();
    if (given.getRank() == 1)
      shape = {desc.getNumElements()};
  }
  if (std::ssize(indices) != count * std::ssize(shape))
    return makeError("needs an index for each of its {0} values", count);

  QO_ASSIGN(Tensor all, Tensor::allocate(desc));
  llvm::fill(all.getBytes(), 0);
  size_t width = getByteWidth(desc.elementType);
  for (int64_t entry : llvm::seq(count)) {
    int64_t position = 0;
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      int64_t index = indices[entry * shape.size() + axis];
      if (index < 0 || index >= extent)
        return makeError("index {0} is out of range", index);
      position = position * extent + index;
    }
    std::copy_n(values.getData() + entry * width, width,
                all.getData() + position * width);
  }
  dense.set_name(sparse.values().name());
  storeTensor(all, isFourBit(sparse.values().data_type()), dense);
  return Error::success();
}

Error onnx::expandSparseTensors(GraphProto &graph, StringRef modelPath) {
  for (SparseTensorProto &sparse : *graph.mutable_sparse_initializer())
    QO_TRY(inContext("sparse tensor '" + sparse.values().name() + "'",
                     expand(sparse, modelPath, *graph.add_initializer())));
  graph.clear_sparse_initializer();
  for (int index : llvm::seq(graph.node_size())) {
    NodeProto &node = *graph.mutable_node(index);
    for (GraphProto *inner : getGraphs(node))
      QO_TRY(expandSparseTensors(*inner, modelPath));
    for (AttributeProto &attribute : *node.mutable_attribute()) {
      if (getQualifiedType(node) != "Constant" ||
          attribute.name() != "sparse_value")
        continue;
      QO_TRY(inContext("node '" + getNodeName(graph, index) + "' (Constant)",
                       expand(*attribute.mutable_sparse_tensor(), modelPath,
                              *attribute.mutable_t())));
      attribute.clear_sparse_tensor();
      attribute.set_name("value");
      attribute.set_type(AttributeProto::TENSOR);
    }
  }
  return Error::success();
}
