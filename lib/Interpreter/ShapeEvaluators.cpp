//===- ShapeEvaluators.cpp - Ops that move elements -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Interpreter/EncodedRows.h"
#include "quantopt/Kernels/Resample.h"
#include "quantopt/Support/StridedLoop.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Error planShape(ShapeOp op, PlanBuilder &builder) {
  builder.bindConstant(
      op, Tensor::vectorOf<int64_t>(builder.getShape(op.getInput())));
  return Error::success();
}

static Error planReshape(Operation *op, PlanBuilder &builder) {
  Value result = op->getResult(0);
  builder.setStored(result,
                    builder.reshape(builder.getStored(op->getOperand(0)),
                                    builder.getShape(result)));
  return Error::success();
}

/// Copies `view` of `input` into a new tensor.
static Slot addCopy(PlanBuilder &builder, Slot input, const StridedView &view,
                    ShapeRef shape, Layout layout = Layout::RowMajor) {
  TensorDesc desc{builder.describe(input).elementType, Shape(shape), layout};
  StridedCopy copy(shape, desc.elementType, view, {desc.getStrides()});
  return builder.addMap(
      input, desc,
      [copy](const Tensor &in, const Tensor &out) { copy.run(in, out); });
}

static Slot addTranspose(PlanBuilder &builder, Slot input, ShapeRef order) {
  TensorDesc desc = builder.describe(input);
  Shape strides = desc.getStrides();
  StridedView view;
  Shape shape;
  for (int64_t axis : order) {
    view.strides.push_back(strides[axis]);
    shape.push_back(desc.shape[axis]);
  }
  return addCopy(builder, input, view, shape);
}

static Error planTranspose(TransposeOp op, PlanBuilder &builder) {
  builder.setStored(op, addTranspose(builder, builder.getStored(op.getInput()),
                                     op.getPermutation()));
  return Error::success();
}

static Error planDepthToSpace(DepthToSpaceOp op, PlanBuilder &builder) {
  Shape from = builder.getShape(op.getInput());
  Shape to = builder.getShape(op);
  int64_t block = op.getBlockAttr().getInt();
  Shape split{from[0], block, block, to[1], from[2], from[3]};
  Shape order{0, 3, 4, 1, 5, 2};
  if (op.getChannelsFirst()) {
    std::swap(split[1], split[3]);
    order = {0, 1, 4, 2, 5, 3};
  }
  Slot blocks = builder.reshape(builder.getStored(op.getInput()), split);
  builder.setStored(op,
                    builder.reshape(addTranspose(builder, blocks, order), to));
  return Error::success();
}

static Error planExpand(ExpandOp op, PlanBuilder &builder) {
  Slot input = builder.getStored(op.getInput());
  Shape shape = builder.getShape(op);
  StridedView view{builder.describe(input).getBroadcastStrides(shape.size())};
  builder.setStored(op, addCopy(builder, input, view, shape));
  return Error::success();
}

static Error planTile(TileOp op, PlanBuilder &builder) {
  Slot input = builder.getStored(op.getInput());
  TensorDesc desc = builder.describe(input);
  Shape shape = builder.getShape(op);
  StridedView view;
  Shape split;
  for (auto [from, to, stride] :
       llvm::zip_equal(desc.shape, shape, desc.getStrides())) {
    split.append({to / from, from});
    view.strides.append({0, stride});
  }
  builder.setStored(
      op, builder.reshape(addCopy(builder, input, view, split), shape));
  return Error::success();
}

static Error planSlice(SliceOp op, PlanBuilder &builder) {
  QO_ASSIGN(SmallVector<SliceOp::Range> ranges, op.getRanges(builder));
  Slot input = builder.getStored(op.getInput());
  TensorDesc desc = builder.describe(input);
  StridedView view{desc.getStrides()};
  for (auto [stride, range] : llvm::zip_equal(view.strides, ranges)) {
    view.offset += range.start * stride;
    stride *= range.step;
  }
  builder.setStored(
      op, addCopy(builder, input, view, builder.getShape(op), desc.layout));
  return Error::success();
}

bool quantopt::isDecodedByRows(OpOperand &operand) {
  auto gather = dyn_cast<GatherOp>(operand.getOwner());
  auto table = operand.get().getDefiningOp<DecodeOp>();
  if (!gather || gather.getAxis() != 0 || !table || !isFixed(table))
    return false;
  Granularity block = table.getFormat().block;
  return block.axis != 0 || block.blockSize == 0;
}

static Expected<std::vector<int64_t>> readPositions(const Tensor &indices,
                                                    int64_t extent) {
  std::vector<int64_t> positions = indices.toVector<int64_t>();
  for (int64_t &index : positions) {
    if (index < -extent || index >= extent)
      return makeError("index {0} is out of range for extent {1}", index,
                       extent);
    index += index < 0 ? extent : 0;
  }
  return positions;
}

/// No block of `table` may span several rows.
static EncodedTensor pickRows(EncodedTensor table, ShapeRef rows) {
  Granularity block = table.encoding.block;
  bool hasRowParams = block.axis == 0 || block.blockSize != 0;
  table.shape.front() = std::ssize(rows);
  for (Tensor &part :
       MutableArrayRef(table.parts).take_front(hasRowParams ? 3 : 1)) {
    TensorDesc desc = part.getDesc();
    desc.shape.front() = std::ssize(rows);
    Tensor picked(desc);
    gatherAlong(part, 0, rows, picked);
    part = picked;
  }
  return table;
}

static Error planGather(GatherOp op, PlanBuilder &builder) {
  // Only the rows that are picked from a table of halves are widened.
  Slot input = isWidened(op.getInput())
                   ? builder.addConstant(getHeldElements(op.getInput()))
                   : builder.getStored(op.getInput());
  Slot indices = builder.getStored(op.getIndices());
  std::optional<EncodedTensor> table;
  SmallVector<Slot, 2> reads{indices};
  if (isDecodedByRows(op.getInputMutable()))
    table = op.getInput().getDefiningOp<DecodeOp>().readConstants();
  if (!table)
    reads.push_back(input);
  size_t axis = op.getAxis();
  TensorDesc desc = builder.describe(input);
  int64_t extent = std::exchange(desc.shape[axis],
                                 builder.describe(indices).getNumElements());
  Slot picked = builder.addTensor(desc);
  builder.addStep(reads, picked, [=](Frame frame) -> Error {
    QO_ASSIGN(std::vector<int64_t> positions,
              readPositions(frame[indices], extent));
    if (table)
      pickRows(*table, positions).decodeInto(frame[picked]);
    else
      gatherAlong(frame[input], axis, positions, frame[picked]);
    return Error::success();
  });
  if (isWidened(op.getInput()))
    picked = builder.convert(picked, ElementType::F32);
  builder.setStored(op, builder.reshape(picked, builder.getShape(op)));
  return Error::success();
}

static Error planPad(PadOp op, PlanBuilder &builder) {
  QO_ASSIGN(Shape pads, builder.getIntegers(op.getPads()));
  Shape from = builder.getShape(op.getInput());
  bool isQuantizedOp = isQuantized(op.getType());
  Slot slot = isQuantizedOp ? builder.getReal(op.getInput())
                            : builder.getStored(op.getInput());
  Tensor fill = Tensor::vectorOf<double>(op.getValue().convertToDouble())
                    .convertTo(builder.describe(slot).elementType);

  for (size_t axis = from.size(); axis-- > 0;)
    if (pads[axis] != 0 || pads[axis + from.size()] != 0)
      slot =
          addGather(builder, slot, axis, op.getSources(axis, from, pads), fill);
  builder.setReal(op, slot);
  return Error::success();
}

static Error planConcat(ConcatOp op, PlanBuilder &builder) {
  bool keepsType = llvm::all_of(op.getInputs(), [&](Value input) {
    return getTensorType(input).getElementType() ==
           op.getType().getElementType();
  });
  SmallVector<Slot> parts;
  for (Value input : op.getInputs())
    parts.push_back(keepsType ? builder.getStored(input)
                              : builder.getReal(input));

  TensorDesc desc{builder.describe(parts.front()).elementType,
                  builder.getShape(op)};
  desc.layout = chooseLayout(builder, parts, desc.getRank());
  StridedView target{desc.getStrides()};
  std::vector<StridedCopy> copies;
  for (Slot part : parts) {
    TensorDesc from = builder.describe(part);
    copies.emplace_back(from.shape, desc.elementType,
                        StridedView{from.getStrides()}, target);
    target.offset += from.shape[op.getAxis()] * target.strides[op.getAxis()];
  }

  Slot result = builder.addTensor(desc);
  builder.addStep(parts, result, [=](Frame frame) {
    for (auto [copy, part] : llvm::zip_equal(copies, parts))
      copy.run(frame[part], frame[result]);
    return Error::success();
  });
  if (keepsType)
    builder.setStored(op, result);
  else
    builder.setReal(op, result);
  return Error::success();
}

void quantopt::attachShapeEvaluators(MLIRContext &context) {
  attachEvaluator<planShape, ShapeOp>(context);
  attachEvaluator<planReshape, ReshapeOp, FlattenOp, SqueezeOp, UnsqueezeOp>(
      context);
  attachEvaluator<planTranspose, TransposeOp>(context);
  attachEvaluator<planDepthToSpace, DepthToSpaceOp>(context);
  attachEvaluator<planExpand, ExpandOp>(context);
  attachEvaluator<planTile, TileOp>(context);
  attachEvaluator<planSlice, SliceOp>(context);
  attachEvaluator<planGather, GatherOp>(context);
  attachEvaluator<planPad, PadOp>(context);
  attachEvaluator<planConcat, ConcatOp>(context);
}
