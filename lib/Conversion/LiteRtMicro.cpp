//===- LiteRtMicro.cpp - What TFLite Micro has and needs ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtMicro.h"

#include "quantopt/Conversion/LiteRt.h"
#include "quantopt/Dialect/Net/IR/Constants.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

bool litert::hasAllMicroKernels(Type type) {
  return llvm::is_contained({ElementType::I8, ElementType::F32},
                            getStorageType(type));
}

bool litert::runsOnMicro(CompositeOp op) {
  constexpr StringRef kOps =
      "ABS ADD ADD_N ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL "
      "BATCH_TO_SPACE_ND BROADCAST_ARGS BROADCAST_TO CAST CEIL CONCATENATION "
      "CONV_2D COS CUMSUM DEPTH_TO_SPACE DEPTHWISE_CONV_2D DEQUANTIZE DIV "
      "DYNAMIC_UPDATE_SLICE ELU "
      "EMBEDDING_LOOKUP EQUAL EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD "
      "FULLY_CONNECTED GATHER GATHER_ND GREATER GREATER_EQUAL HARD_SWISH IF "
      "L2_NORMALIZATION L2_POOL_2D LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND "
      "LOGICAL_NOT LOGICAL_OR LOGISTIC LOG_SOFTMAX MAX_POOL_2D MAXIMUM MEAN "
      "MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL PACK PAD PADV2 PRELU QUANTIZE "
      "REDUCE_ALL REDUCE_MAX REDUCE_MIN RELU RELU6 RESHAPE RESIZE_BILINEAR "
      "RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND RSQRT SELECT_V2 SHAPE SIN "
      "SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT "
      "SQUARE SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM SVDF TANH "
      "TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK WHILE "
      "ZEROS_LIKE";
  constexpr StringRef kOnlyBytes[] = {
      "DEPTH_TO_SPACE", "GATHER",     "GATHER_ND",      "MIRROR_PAD",
      "REDUCE_MAX",     "REDUCE_MIN", "RESIZE_BILINEAR"};
  if (llvm::is_contained(kOnlyBytes, op.getOpType()) && isHeld(op.getType(0)) &&
      !hasAllMicroKernels(op.getType(0)))
    return false;
  if (op.getOpType() == "STRIDED_SLICE" && isHeld(op.getOperand(0).getType()) &&
      getTensorType(op.getOperand(0)).getRank() > kMostStridedAxesInMicro)
    return false;
  // TFLite Micro's arithmetic broadcasts wrongly over more than four axes.
  if (llvm::is_contained({"ADD", "DIV", "MUL", "PRELU", "SUB"},
                         op.getOpType()) &&
      isHeld(op.getType(0)) && getTensorType(op.getResult(0)).getRank() > 4 &&
      !llvm::all_equal(llvm::map_to_vector(op.getOperands(), [](Value operand) {
        return getTensorType(operand).getShape();
      })))
    return false;
  return op.getDomain() != kLiteRtDomain ||
         llvm::is_contained(llvm::split(kOps, ' '), op.getOpType());
}

namespace {

/// The lifetime of a tensor, from op `first` to op `last`, and its place in the
/// arena.
struct Stay {
  int64_t bytes, first, last, offset = 0;
  bool isPlaced = false;
};

} // namespace

static int64_t countBytes(Value value) {
  constexpr int64_t kAlignment = 16;
  if (!isHeld(value.getType()))
    return 0;
  auto bytes =
      static_cast<int64_t>(getByteWidth(getStorageType(value.getType())));
  for (int64_t extent : getTensorType(value).getShape())
    bytes *= isDynamic(extent) ? 1 : extent;
  return static_cast<int64_t>(llvm::alignTo(bytes, kAlignment));
}

/// Gives the largest tensor the lowest free offset first, as TFLite Micro does,
/// and returns the size of the arena. `stays` must be sorted by `first`.
static int64_t packTensors(MutableArrayRef<Stay> stays, int64_t numOps) {
  // This segment tree holds the placed tensors. Leaf `numOps + i` and its
  // ancestors list those that are live at op `i`.
  std::vector<SmallVector<const Stay *, 1>> live(2 * numOps);
  auto bySize = llvm::to_vector(llvm::make_pointer_range(stays));
  std::ranges::sort(bySize, {}, [](const Stay *stay) {
    return std::pair(-stay->bytes, -stay->first);
  });
  int64_t size = 0;
  for (Stay *stay : bySize) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    auto avoid = [&](const Stay *other) {
      if (other->isPlaced)
        taken.emplace_back(other->offset, other->offset + other->bytes);
    };
    // A tensor overlaps those that are live when it starts, and those that
    // start while it is live.
    for (int64_t node = numOps + stay->first; node > 0; node /= 2)
      llvm::for_each(live[node], avoid);
    for (const Stay *later = stay + 1;
         later != stays.end() && later->first <= stay->last; ++later)
      avoid(later);
    llvm::sort(taken);
    for (auto [begin, end] : taken)
      if (stay->offset + stay->bytes > begin)
        stay->offset = std::max(stay->offset, end);
    stay->isPlaced = true;
    for (int64_t begin = numOps + stay->first, end = numOps + stay->last + 1;
         begin < end; begin /= 2, end /= 2) {
      if (begin % 2 != 0)
        live[begin++].push_back(stay);
      if (end % 2 != 0)
        live[--end].push_back(stay);
    }
    size = std::max(size, stay->offset + stay->bytes);
  }
  return size;
}

int64_t litert::estimateArena(Block &body) {
  // The interpreter keeps records of these sizes on a 64-bit host, and smaller
  // ones on a chip.
  constexpr int64_t kFixedBytes = 1024, kOpBytes = 170, kTensorBytes = 24,
                    kChannelBytes = 8;
  llvm::MapVector<Value, Stay> stays;
  for (Value input : body.getArguments())
    stays[input] = {countBytes(input), 0, 0};
  int64_t records = kFixedBytes;
  int64_t time = 0;
  for (Operation &op : body) {
    records += kTensorBytes * op.getNumResults();
    if (op.hasTrait<OpTrait::ConstantLike>())
      continue;
    records += kOpBytes;
    for (Value operand : op.getOperands())
      if (!isConstant(operand))
        stays[operand].last = time;
    // Each channel of a layer has a multiplier and a shift.
    if (op.getNumOperands() > 1 && isConstant(op.getOperand(1)) &&
        isQuantized(op.getOperand(1).getType()))
      records += kChannelBytes *
                 std::ssize(getQuantParams(op.getOperand(1).getType()).scales);
    for (Value result : op.getResults())
      stays[result] = {countBytes(result), time, time};
    ++time;
  }
  auto all = llvm::to_vector(llvm::make_second_range(stays));
  return records + packTensors(all, time);
}
