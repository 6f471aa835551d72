//===- Matrices.cpp - The weights of layers with blocks -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Matrices.h"

#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Support/Memory.h"
#include "quantopt/Support/StridedLoop.h"

#include "llvm/Support/xxhash.h"
#include <map>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Matrix::Matrix(Operation *layer) {
  auto product = dyn_cast<MatMulOp>(layer);
  held = getHeldElements(layer->getOperand(product ? 1 : 0));
  isTransposed = product && !product.getTransposed();
  rows = held.getShape()[isTransposed ? 1 : 0];
  depth = held.getShape()[isTransposed ? 0 : 1];
}

Tensor Matrix::readRows(int64_t first, int64_t count) const {
  TensorDesc desc{held.getElementType(),
                  {std::min(count, rows - first), depth}};
  Tensor some(desc);
  StridedView view = isTransposed ? StridedView{{1, rows}, first}
                                  : StridedView{{depth, 1}, first * depth};
  StridedCopy(desc.shape, desc.elementType, view, {desc.getStrides()})
      .run(held, some);
  return some.convertTo(ElementType::F32);
}

void Matrix::release() const { markCold(held.getBytes()); }

bool Matrix::operator==(const Matrix &other) const {
  constexpr int64_t kRows = 256;
  if (rows != other.rows || depth != other.depth)
    return false;
  if (held.getData() == other.held.getData() &&
      isTransposed == other.isTransposed)
    return true;
  for (int64_t first = 0; first < rows; first += kRows)
    if (readRows(first, kRows).getBytes() !=
        other.readRows(first, kRows).getBytes())
      return false;
  return true;
}

SmallVector<BlockType> quantopt::listFormats(const Target &target,
                                             int64_t depth) {
  SmallVector<BlockType> formats;
  for (BlockType format : target.formats)
    if (format != BlockType::None && depth % BlockFormat::get(format).size == 0)
      formats.push_back(format);
  llvm::sort(formats);
  return formats;
}

Encoding quantopt::chooseBlocks(const SchemeSpec &scheme, int64_t depth,
                                const Target &target) {
  SmallVector<BlockType> formats = listFormats(target, depth);
  if (formats.empty())
    return Encoding::getPacked(static_cast<unsigned>(scheme.bits),
                               scheme.blockSize,
                               scheme.mode == QuantScheme::Mode::Affine);
  BlockType wanted = scheme.format;
  if (wanted == BlockType::None)
    wanted = scheme.bits < 8 ? BlockType::Q4K : BlockType::Q80;
  return Encoding::getBlocks(
      *std::lower_bound(formats.begin(), formats.end() - 1, wanted));
}

bool quantopt::getsPackedBlocks(Operation *node, const QuantizeState &state) {
  Placement::Kind kind = state.getPlacement(node).kind;
  if (kind != Placement::Kind::Dynamic && kind != Placement::Kind::WeightOnly)
    return false;
  const NodeConfig &config = state.getNodeConfig(node->getResult(0));
  if (!config.hasDynamicBlocks())
    return false;
  return isEmbedding(node)
             ? getTensorType(node->getOperand(0)).getDimSize(1) >=
                   config.weights.blockSize
             : isa<MatMulOp>(node) && kind == Placement::Kind::Dynamic;
}

std::vector<SmallVector<Operation *, 2>>
quantopt::groupBlockLayers(const QuantizeState &state) {
  std::vector<SmallVector<Operation *, 2>> groups;
  std::multimap<std::tuple<int64_t, uint64_t, int64_t, int64_t>, size_t>
      candidates;
  for (Operation *node : getAllOps(state.getNetwork().front())) {
    if (!getsPackedBlocks(node, state))
      continue;
    const SchemeSpec &scheme = state.getNodeConfig(node->getResult(0)).weights;
    Matrix matrix(node);
    Tensor start = matrix.readRows(0, 1);
    std::tuple key{matrix.rows, llvm::xxh3_64bits(start.viewBytes()),
                   matrix.depth, scheme.blockSize};
    auto [first, last] = candidates.equal_range(key);
    auto twin = std::find_if(first, last, [&](const auto &entry) {
      return Matrix(groups[entry.second].front()) == matrix;
    });
    if (twin == last) {
      twin = candidates.emplace(key, groups.size());
      groups.emplace_back();
    }
    groups[twin->second].push_back(node);
  }
  return groups;
}
