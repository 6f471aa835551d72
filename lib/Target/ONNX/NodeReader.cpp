//===- NodeReader.cpp - What the importer of one op works with ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NodeReader.h"
#include "Composites.h"
#include "Graphs.h"
#include "Opsets.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Verify.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Interpreter/PlanBuilder.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

bool ImportContext::knowsAllForms(const NodeProto &node) const {
  return isStandardDomain(node.domain()) && node.op_type() != kMisplacedOp &&
         opset <= kNewestOpset;
}

Expected<Value> ImportContext::importTensor(TensorProto &proto,
                                            StringRef name) {
  QO_ASSIGN(Tensor tensor,
            inContext("tensor '" + name + "'", takeTensor(proto, modelPath)));
  Value value = net::createConstant(builder, loc, tensor, name);
  if (isFourBit(proto.data_type()))
    fourBitValues.insert(value);
  return value;
}

Shape onnx::wrapAxes(ShapeRef axes, int64_t rank) {
  return llvm::map_to_vector<6>(
      axes, [&](int64_t axis) { return wrapAxis(axis, rank); });
}

/// Computes `value` from the inputs of the network. Returns null if that is not
/// possible.
static Expected<Tensor> deriveFromInputs(Value value, InputReader readInput,
                                         DenseMap<Value, Tensor> &known,
                                         int depth = 0) {
  constexpr int kMaxDepth = 2048;
  if (Tensor constant = known.lookup_or(value, net::getConstant(value)))
    return constant;
  if (!readInput || depth > kMaxDepth)
    return Tensor();
  if (auto input = dyn_cast<BlockArgument>(value)) {
    auto network =
        dyn_cast_or_null<func::FuncOp>(input.getOwner()->getParentOp());
    return network
               ? readInput(net::getInputSpecs(network), input.getArgNumber())
               : Tensor();
  }
  Operation *node = value.getDefiningOp();
  if (isa<net::NestingOpInterface>(node) || !hasEvaluator(node))
    return Tensor();
  SmallVector<Tensor> operands;
  for (Value operand : node->getOperands()) {
    QO_ASSIGN(operands.emplace_back(),
              deriveFromInputs(operand, readInput, known, depth + 1));
    if (!operands.back())
      return Tensor();
  }
  QO_ASSIGN(Results results, evaluateNode(node, operands));
  for (auto [result, tensor] : llvm::zip_equal(node->getResults(), results))
    known[result] = tensor;
  return known.at(value);
}

bool NodeReader::holdsFourBits(size_t index) const {
  Value input = getInput(index);
  return input && context.fourBitValues.contains(
                      context.outerValues.lookup_or(input, input));
}

Expected<Tensor> NodeReader::getConstantInput(size_t index,
                                              StringRef what) const {
  DenseMap<Value, Tensor> known;
  QO_ASSIGN(Tensor value,
            deriveFromInputs(
                context.outerValues.lookup_or(getInput(index), getInput(index)),
                context.options.readInput, known));
  if (!value)
    return unsupported("'{0}' must be a constant", what);
  return value;
}

int64_t NodeReader::getAxis(int64_t fallback) {
  return wrapAxis(getInt("axis", fallback), getRank(getInput(0)));
}

Value NodeReader::takeOutputs(ValueRange outputs) {
  moreOutputs.assign(outputs.begin() + 1, outputs.end());
  return outputs.front();
}

AttributeProto *NodeReader::find(StringRef attribute,
                                 AttributeProto::AttributeType type) {
  readAttributes.insert(attribute);
  for (AttributeProto &candidate : *node.mutable_attribute()) {
    if (candidate.name() != attribute)
      continue;
    if (type != AttributeProto::UNDEFINED && candidate.has_type() &&
        candidate.type() != type)
      complaint =
          llvm::formatv("attribute '{0}' must be of type {1}, not {2}",
                        attribute, AttributeProto::AttributeType_Name(type),
                        AttributeProto::AttributeType_Name(candidate.type()));
    return &candidate;
  }
  return nullptr;
}

std::optional<float> NodeReader::findFloat(StringRef attribute) {
  const AttributeProto *found = find(attribute, AttributeProto::FLOAT);
  return found ? std::optional(found->f()) : std::nullopt;
}

std::optional<ArrayRef<float>> NodeReader::findFloats(StringRef attribute) {
  if (const AttributeProto *found = find(attribute, AttributeProto::FLOATS))
    return ArrayRef(found->floats().data(), found->floats_size());
  return std::nullopt;
}

void NodeReader::require(StringRef attribute, int64_t only) {
  if (getInt(attribute, only) != only)
    lack = llvm::formatv("attribute '{0}' must be {1}", attribute, only);
}

void NodeReader::requireAbsent(size_t first, size_t end) {
  for (size_t index = first; index < std::min(end, inputs.size()); ++index)
    if (inputs[index])
      lack = llvm::formatv("input {0} is not supported", index);
}

int64_t NodeReader::getInt(StringRef attribute, int64_t fallback) {
  const AttributeProto *found = find(attribute, AttributeProto::INT);
  return found ? found->i() : fallback;
}

float NodeReader::getFloat(StringRef attribute, float fallback) {
  return findFloat(attribute).value_or(fallback);
}

StringRef NodeReader::getString(StringRef attribute, StringRef fallback) {
  const AttributeProto *found = find(attribute, AttributeProto::STRING);
  return found && !found->s().empty() ? StringRef(found->s()) : fallback;
}

StringRef NodeReader::getChoice(StringRef attribute,
                                ArrayRef<StringRef> choices) {
  StringRef text = getString(attribute, choices.front());
  if (!llvm::is_contained(choices, text))
    complaint = llvm::formatv("attribute '{0}' must be one of {1}, not '{2}'",
                              attribute, formatNames(choices), text);
  return text;
}

Shape NodeReader::getInts(StringRef attribute) {
  const AttributeProto *found = find(attribute, AttributeProto::INTS);
  return found ? Shape(found->ints().begin(), found->ints().end()) : Shape();
}

Expected<Shape> NodeReader::getIntsFromEither(StringRef attribute,
                                              size_t index) {
  if (!getInput(index))
    return getInts(attribute);
  QO_ASSIGN(Tensor values, getConstantInput(index, attribute));
  return Shape(ShapeRef(values.toVector<int64_t>()));
}

Expected<Value> NodeReader::getTensor(AttributeProto &attribute) {
  if (isForeignType(attribute.t().data_type()))
    return fromDataType(attribute.t().data_type()).takeError();
  return context.importTensor(*attribute.mutable_t(), node.output(0));
}

Error NodeReader::checkAttributes() const {
  if (!complaint.empty())
    return llvm::createStringError(complaint);
  for (const AttributeProto &attribute : node.attribute())
    if (!readAttributes.contains(attribute.name()))
      return makeError("attribute '{0}' is not supported", attribute.name());
  return lack.empty() ? Error::success() : unsupported("{0}", lack);
}

NamedAttribute NodeReader::makeInt(StringRef key, int64_t value) {
  return {key, builder.getI64IntegerAttr(value)};
}

NamedAttribute NodeReader::makeInts(StringRef key, ShapeRef values) {
  return {key, builder.getDenseI64ArrayAttr(values)};
}

NamedAttribute NodeReader::makeFloat(StringRef key, float value) {
  return {key, builder.getF32FloatAttr(value)};
}

NamedAttribute NodeReader::makeUnit(StringRef key) {
  return {key, builder.getUnitAttr()};
}

void NodeReader::addFlag(Attributes &attributes, StringRef key, bool isSet) {
  if (isSet)
    attributes.push_back(makeUnit(key));
}

void NodeReader::addUnlessAll(Attributes &attributes, StringRef key,
                              ShapeRef values, int64_t fallback) {
  if (llvm::count(values, fallback) != std::ssize(values))
    attributes.push_back(makeInts(key, values));
}

Expected<Value> NodeReader::createNamed(const Twine &nodeName, StringRef opName,
                                        ArrayRef<Value> operands,
                                        ArrayRef<NamedAttribute> attributes,
                                        Type elementType) {
  if (!elementType)
    elementType = net::getTensorType(operands.front()).getElementType();
  OperationState state(getLoc(), opName,
                       llvm::filter_to_vector(operands, llvm::identity()),
                       RankedTensorType::get({}, elementType), attributes);
  state.addAttribute("node_name", builder.getStringAttr(nodeName));
  Operation *op = builder.create(state);
  QO_ASSIGN(Shape shape,
            cast<net::NodeOpInterface>(op).inferShape(net::ShapeQuery()));
  QO_TRY(checkLimits({net::getStorageType(elementType), shape}));
  op->getResult(0).setType(RankedTensorType::get(shape, elementType));
  QO_TRY(net::verifyQuietly(op));

  // Later nodes may need this result to know their shapes or attributes.
  constexpr int64_t kMaxFoldedElements = 64;
  QO_ASSIGN(Value folded, net::tryFold(op, kMaxFoldedElements, builder));
  return folded ? folded : op->getResult(0);
}

Expected<Value> NodeReader::create(StringRef opName, ArrayRef<Value> operands,
                                   ArrayRef<NamedAttribute> attributes,
                                   Type elementType) {
  return createNamed(name, opName, operands, attributes, elementType);
}

Expected<Value> NodeReader::createHelper(StringRef opName,
                                         ArrayRef<Value> operands,
                                         ArrayRef<NamedAttribute> attributes,
                                         Type elementType) {
  return createNamed(name + "." + opName.split('.').second, opName, operands,
                     attributes, elementType);
}

Expected<Value> NodeReader::importAs(const OpImporter &importer) {
  for (const AttributeProto &attribute : node.attribute())
    ignore(attribute.name());
  QO_ASSIGN(SmallVector<Value> results,
            importKnown(context, importer, node, name, inputs));
  return results.front();
}

NodeProto NodeReader::handOn(StringRef opType, ArrayRef<StringRef> own) {
  NodeProto heir;
  heir.set_domain(node.domain());
  heir.set_op_type(opType.str());
  for (const AttributeProto &attribute : node.attribute()) {
    if (llvm::is_contained(own, attribute.name()))
      continue;
    ignore(attribute.name());
    *heir.add_attribute() = attribute;
  }
  return heir;
}

Expected<SmallVector<Value>> NodeReader::createInner(NodeProto inner,
                                                     const Twine &innerName,
                                                     ArrayRef<Value> operands,
                                                     int numOutputs) {
  while (!operands.back())
    operands = operands.drop_back();
  for (Value operand : operands)
    inner.add_input(operand ? "input" : "");
  while (inner.output_size() < numOutputs)
    inner.add_output("output");
  return importKnown(context, context.importers.at(getQualifiedType(inner)),
                     inner, innerName.str(), operands);
}

Value NodeReader::createConstant(const Tensor &tensor) {
  return net::createConstant(builder, getLoc(), tensor, name);
}

Value NodeReader::createInts(ShapeRef values) {
  return createConstant(Tensor::vectorOf(values));
}

Value NodeReader::createScalar(double value, Value like) {
  return createConstant(makeScalar(value, net::getStorageType(like.getType())));
}
