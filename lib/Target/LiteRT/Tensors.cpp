//===- Tensors.cpp - Reads the tensors of a .tflite file ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors.h"

#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Support/Limits.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert_file;

Shape litert_file::readShape(const TableReader &tensor) {
  ArrayRef<int32_t> extents = tensor.getVector<int32_t>(kTensorShape);
  ArrayRef<int32_t> open = tensor.getVector<int32_t>(kTensorOpenShape);
  Shape shape(extents.begin(), extents.end());
  for (auto [extent, declared] : llvm::zip(shape, open))
    extent = declared == -1 ? kDynamic : extent;
  return shape;
}

Expected<Type> litert_file::readType(const TableReader &tensor,
                                     MLIRContext *context) {
  auto code = tensor.get<int8_t>(kTensorType);
  std::optional<ElementType> stored =
      code == kInt4Type ? ElementType::I8 : decodeType(code);
  if (!stored)
    return NoneType::get(context);
  Shape shape = readShape(tensor);
  QO_TRY(checkShape(shape));
  QO_TRY(checkLimits({*stored, shape}));
  TableReader table = tensor.getTable(kTensorParams);
  if (table.get<uint8_t>(kParamsDetails) != 0 ||
      tensor.get<uint32_t>(kTensorExternal) != 0)
    return makeError("it is in blocks or in another file; start from the float "
                     "model, in one file");
  QuantParams params{
      {code == kInt4Type ? 4 : 8 * static_cast<unsigned>(getByteWidth(*stored)),
       !isUnsigned(*stored)},
      table.getVector<float>(kParamsScales)};
  // A bias of 64 bits stays plain. Its scale is that of its layer's sums.
  if (params.scales.empty() || isFloat(*stored) ||
      *stored == ElementType::Bool || params.type.bits > 32 ||
      llvm::all_of(params.scales, [](float scale) { return scale == 0; }))
    return RankedTensorType::get(shape, net::getPlainType(context, *stored));
  ArrayRef<int64_t> zeros = table.getVector<int64_t>(kParamsZeroPoints);
  // Some writers do not align the zero points.
  for (size_t index : llvm::seq(params.scales.size()))
    params.zeroPoints.push_back(
        zeros.empty() ? 0
                      : static_cast<int32_t>(llvm::support::endian::read64le(
                            zeros.data() + index % zeros.size())));
  if (params.scales.size() > 1)
    params.granularity.axis =
        shape.size() == 1 ? 0 : table.get<uint32_t>(kParamsAxis);
  QO_ASSIGN(Type element, net::getQuantizedType(context, params, shape));
  return RankedTensorType::get(shape, element);
}

namespace {

/// One axis of a sparse tensor, or of its blocks, in the order of storage.
struct Level {
  int64_t extent = 0, stride = 0;
  /// In a sparse level, each entry of the level before owns the run of
  /// `indices` between two neighbouring `segments`.
  bool isSparse = false;
  std::vector<int64_t> segments, indices;
};

} // namespace

static std::vector<int64_t> readIndices(const TableReader &table,
                                        uint8_t kind) {
  auto read = [&]<typename T>(T) {
    ArrayRef<T> values = table.getVector<T>(slot(0));
    return std::vector<int64_t>(values.begin(), values.end());
  };
  return kind == 1   ? read(int32_t())
         : kind == 2 ? read(uint16_t())
                     : read(uint8_t());
}

/// Returns nothing if the levels do not describe a tensor of `desc`.
static std::vector<Level> readLevels(const TableReader &sparsity,
                                     const TensorDesc &desc) {
  ArrayRef<int32_t> order = sparsity.getVector<int32_t>(kSparseOrder);
  ArrayRef<int32_t> blockAxes = sparsity.getVector<int32_t>(kSparseBlockAxes);
  SmallVector<TableReader, 0> tables = sparsity.getTables(kSparseLevels);
  size_t rank = desc.getRank();
  if (blockAxes.size() > rank || order.size() != rank + blockAxes.size() ||
      tables.size() != order.size() ||
      !std::is_permutation(
          order.begin(), order.end(),
          llvm::seq(static_cast<int32_t>(order.size())).begin()))
    return {};
  Shape extents = desc.shape;
  Shape strides = desc.getStrides();
  for (auto [index, axis] : llvm::enumerate(blockAxes)) {
    int32_t size =
        tables[llvm::find(order, static_cast<int32_t>(rank + index)) -
               order.begin()]
            .get<int32_t>(kLevelExtent);
    if (axis < 0 || std::cmp_greater_equal(axis, rank) || size < 1 ||
        extents[axis] % size != 0)
      return {};
    extents.push_back(size);
    strides.push_back(int64_t(strides[axis]));
    extents[axis] /= size;
    strides[axis] *= size;
  }
  std::vector<Level> levels;
  for (auto [axis, table] : llvm::zip_equal(order, tables))
    levels.push_back({extents[axis], strides[axis],
                      table.get<int8_t>(kLevelIsSparse) != 0,
                      readIndices(table.getTable(kLevelSegments),
                                  table.get<uint8_t>(kLevelSegmentsKind)),
                      readIndices(table.getTable(kLevelIndices),
                                  table.get<uint8_t>(kLevelIndicesKind))});
  return levels;
}

/// Copies the next elements of `values` into `dense`, from `offset` on, for the
/// entry `parent` of the level before. Returns false if the indices or the
/// values do not fit.
static bool scatter(ArrayRef<Level> levels, int64_t parent, int64_t offset,
                    ArrayRef<uint8_t> &values, const Tensor &dense) {
  if (levels.empty()) {
    size_t width = getByteWidth(dense.getElementType());
    if (values.size() < width)
      return false;
    llvm::copy(values.take_front(width), dense.getData() + offset * width);
    values = values.drop_front(width);
    return true;
  }
  const Level &level = levels.front();
  int64_t first = parent * level.extent;
  int64_t end = first + level.extent;
  if (level.isSparse) {
    if (parent + 1 >= std::ssize(level.segments))
      return false;
    std::tie(first, end) =
        std::pair(level.segments[parent], level.segments[parent + 1]);
    if (first < 0 || end > std::ssize(level.indices) ||
        end - first > level.extent)
      return false;
  }
  for (int64_t entry = first; entry < end; ++entry) {
    int64_t index = level.isSparse ? level.indices[entry] : entry - first;
    if (index < 0 || index >= level.extent ||
        !scatter(levels.drop_front(), entry, offset + index * level.stride,
                 values, dense))
      return false;
  }
  return true;
}

Expected<Tensor> litert_file::readElements(const TableReader &tensor,
                                           TensorDesc desc,
                                           ArrayRef<uint8_t> bytes) {
  TableReader sparsity = tensor.getTable(kTensorSparsity);
  bool isInt4 = tensor.get<int8_t>(kTensorType) == kInt4Type;
  if (!isStatic(desc.shape) ||
      (!sparsity &&
       bytes.size() < llvm::divideCeil(desc.getByteSize(), isInt4 ? 2 : 1)))
    return makeError("its buffer is too short for the shape {0}",
                     formatShape(desc.shape));
  QO_ASSIGN(Tensor dense, Tensor::allocate(desc));
  if (sparsity) {
    llvm::fill(dense.getBytes(), 0);
    std::vector<Level> levels = readLevels(sparsity, desc);
    if (levels.empty() || isInt4 || !scatter(levels, 0, 0, bytes, dense))
      return makeError("its sparse indices are damaged");
  } else if (isInt4) {
    for (auto [index, value] : llvm::enumerate(dense.getValues<int8_t>()))
      value = static_cast<int8_t>(
          llvm::SignExtend32<4>(bytes[index / 2] >> index % 2 * 4));
  } else {
    llvm::copy(bytes.take_front(desc.getByteSize()), dense.getData());
  }
  if (desc.elementType == ElementType::Bool)
    for (char &flag : dense.getBytes())
      flag = static_cast<char>(flag != 0);
  return dense;
}
