//===- RecurrentOps.cpp - Recurrent layers --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

#include "OpSupport.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/RecurrentOps.cpp.inc"

void NetDialect::registerRecurrentOps() { addOperations<RecurrentOp>(); }

int64_t RecurrentOp::getNumGates() {
  return std::array{1, 3, 4}[static_cast<size_t>(getKind())];
}

int64_t RecurrentOp::getNumDirections() {
  return getDirection() == Direction::Bidirectional ? 2 : 1;
}

Expected<Shape> RecurrentOp::inferSequenceShape(const ShapeQuery &query) {
  Shape input = query.getShape(getInput());
  Shape recurrence = query.getShape(getRecurrence());
  if (input.size() != 3 || recurrence.size() != 3 || recurrence[2] < 1)
    return makeError("the input and the weights need rank 3, and the hidden "
                     "size must be static");
  int64_t size = recurrence[2];
  int64_t directions = getNumDirections();
  int64_t rows = getNumGates() * size;
  std::tuple<StringRef, Value, Shape> wanted[] = {
      {"weights", getWeights(), {directions, rows, input[2]}},
      {"recurrence", getRecurrence(), {directions, rows, size}},
      {"bias", getBias(), {directions, 2 * rows}},
      {"lengths", getLengths(), {input[1]}},
      {"hidden", getHidden(), {directions, input[1], size}},
      {"cell", getCell(), {directions, input[1], size}},
      {"peepholes", getPeepholes(), {directions, 3 * size}}};
  for (const auto &[what, operand, shape] : wanted)
    if (operand && !areCompatible(query.getShape(operand), shape))
      return makeError("'{0}' needs shape {1}, not {2}", what,
                       formatShape(shape),
                       formatShape(query.getShape(operand)));
  return Shape{input[0], directions, input[1], size};
}

static Error checkRecurrent(RecurrentOp op) {
  QO_TRY(checkTensorTypes(op));
  QO_ASSIGN(Shape shape, op.inferSequenceShape(ShapeQuery()));
  bool isLstm = op.getKind() == Cell::Lstm;
  if (op.getNumResults() != (isLstm ? 3 : 2) ||
      (!isLstm && (op.getCell() || op.getPeepholes())))
    return makeError(
        "has a sequence and a hidden state, and as an LSTM a cell state too");
  for (OpResult result : op.getResults())
    if (!areCompatible(
            getTensorType(result).getShape(),
            ShapeRef(shape).drop_front(result.getResultNumber() == 0 ? 0 : 1)))
      return makeError("result {0} does not go with a sequence of shape {1}",
                       result.getResultNumber(), formatShape(shape));
  auto names =
      llvm::to_vector(op.getActivations().getAsValueRange<StringAttr>());
  if (int64_t count =
          op.getNumDirections() * (static_cast<int64_t>(op.getKind()) + 1);
      std::ssize(names) != count)
    return makeError("needs {0} activations", count);
  for (StringRef name : names)
    if (!llvm::is_contained({"Sigmoid", "Tanh", "Relu", "HardSigmoid"}, name))
      return makeError("activation '{0}' is not supported", name);
  for (std::optional<ArrayRef<float>> values : {op.getAlphas(), op.getBetas()})
    if (values && std::ssize(*values) != llvm::count(names, "HardSigmoid"))
      return makeError("needs one alpha and one beta for each hard sigmoid");
  return Error::success();
}

LogicalResult RecurrentOp::verify() {
  return reportInvalid(*this, checkRecurrent(*this));
}
