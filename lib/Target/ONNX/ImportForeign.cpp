//===- ImportForeign.cpp - Nodes that become composites -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ImportForeign.h"
#include "Composer.h"
#include "Composites.h"
#include "Graphs.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

static OperationState describe(ImportContext &context, const NodeProto &node,
                               const std::string &name,
                               ArrayRef<Value> inputs) {
  OperationState state(context.loc, net::CompositeOp::getOperationName());
  state.addOperands(llvm::filter_to_vector(inputs, llvm::identity()));
  describeComposite(node, state);
  StringRef domain = cast<StringAttr>(state.attributes.get("domain"));
  auto version = context.versions.find(domain);
  state.addAttribute("version", context.builder.getI64IntegerAttr(
                                    domain.empty() ? context.opset
                                    : version == context.versions.end()
                                        ? 1
                                        : version->second));
  state.addAttribute("node_name", context.builder.getStringAttr(name));
  return state;
}

/// Returns the result of `op` for each output of `node`, or null if the output
/// is absent.
static SmallVector<Value> spreadResults(Operation *op, const NodeProto &node) {
  SmallVector<Value> results;
  unsigned next = 0;
  for (const std::string &output : node.output())
    results.push_back(output.empty() ? Value() : op->getResult(next++));
  return results;
}

static Expected<SmallVector<Value>>
expand(ImportContext &context, const OpImporter &importer, NodeProto &node,
       const std::string &name, ArrayRef<Value> inputs) {
  NodeReader reader(context, node, name, SmallVector<Value>(inputs));
  QO_ASSIGN(Value first, importer.import(reader));
  QO_TRY(reader.checkAttributes());
  SmallVector<Value> results{first};
  results.append(reader.moreOutputs);
  results.resize(node.output_size());
  if (auto producer = first.getDefiningOp<net::NodeOpInterface>();
      producer && first == reader.getInput(0))
    net::addFusedName(producer, name);
  return results;
}

static Expected<SmallVector<Value>> expandIntoBody(ImportContext &context,
                                                   const OpImporter &importer,
                                                   NodeProto node,
                                                   const std::string &name,
                                                   ArrayRef<Value> inputs) {
  // Short constants are copied into the body, since they may determine shapes.
  constexpr int64_t kMaxCopied = 64;
  OpBuilder &builder = context.builder;
  auto body = std::make_unique<Region>();
  SmallVector<Type> types;
  {
    OpBuilder::InsertionGuard guard(builder);
    llvm::SaveAndRestore scope(context.outerValues, DenseMap<Value, Value>());
    Block *block = builder.createBlock(body.get());
    SmallVector<Value> inner(inputs);
    for (Value &input : llvm::make_filter_range(inner, llvm::identity())) {
      Value argument = block->addArgument(input.getType(), context.loc);
      bool isCopied = net::isConstant(input) &&
                      net::getTensorType(input).getNumElements() <= kMaxCopied;
      Value own = isCopied ? builder.clone(*input.getDefiningOp())->getResult(0)
                           : argument;
      context.outerValues[own] = std::exchange(input, own);
    }
    QO_ASSIGN(SmallVector<Value> results,
              expand(context, importer, node, name, inner));
    for (auto [output, result] :
         llvm::zip_equal(*node.mutable_output(), results))
      if (!result || output.empty())
        std::tie(output, result) = std::pair("", Value());
    llvm::erase(results, Value());
    llvm::append_range(
        types,
        net::YieldOp::create(builder, context.loc, results).getOperandTypes());
    eraseDeadNodes(*block);
  }
  OperationState state = describe(context, node, name, inputs);
  state.addTypes(types);
  state.addRegion(std::move(body));
  if (std::optional<size_t> at = importer.weights;
      at && *at < inputs.size() && inputs[*at] && net::isConstant(inputs[*at]))
    state.addAttribute("weighted", builder.getUnitAttr());
  Shape narrow;
  for (auto [index, operand] : llvm::enumerate(state.operands))
    if (context.fourBitValues.contains(operand))
      narrow.push_back(static_cast<int64_t>(index));
  noteFourBitOperands(narrow, state);
  return spreadResults(builder.create(state), node);
}

static Error checkInputs(const OpImporter &importer, ArrayRef<Value> inputs) {
  if (inputs.size() > importer.maxInputs &&
      llvm::any_of(inputs.drop_front(importer.maxInputs), llvm::identity()))
    return makeError("takes at most {0} inputs", importer.maxInputs);
  size_t required = importer.maxInputs == kVariadic && importer.minInputs != 0
                        ? std::max(importer.minInputs, inputs.size())
                        : importer.minInputs;
  for (size_t index : llvm::seq(required))
    if (index >= inputs.size() || !inputs[index])
      return makeError("input {0} is missing", index);
  return Error::success();
}

Expected<SmallVector<Value>> onnx::importKnown(ImportContext &context,
                                               const OpImporter &importer,
                                               NodeProto &node,
                                               const std::string &name,
                                               ArrayRef<Value> inputs) {
  auto import = [&]() -> Expected<SmallVector<Value>> {
    QO_TRY(checkInputs(importer, inputs));
    inputs = inputs.take_front(importer.maxInputs);
    if (!importer.isComposite)
      return expand(context, importer, node, name, inputs);
    if (llvm::any_of(inputs, [&](Value input) {
          return context.fourBitValues.contains(input) &&
                 !net::isConstant(input);
        }))
      return unsupported("an operand of four bits is not a constant");
    return expandIntoBody(context, importer, node, name, inputs);
  };
  Expected<SmallVector<Value>> results = import();
  if (results || context.knowsAllForms(node))
    return results;
  // Ops gain forms from release to release, so a node that the importer rejects
  // may still be valid.
  return unsupported("{0}", toString(results.takeError()));
}

/// Inlines the external data of `node`, since the exported model will not lie
/// beside the source's data files.
static Error loadAllExternalData(NodeProto &node, StringRef modelPath) {
  for (AttributeProto &attribute : *node.mutable_attribute()) {
    if (attribute.has_t())
      QO_TRY(loadExternalData(*attribute.mutable_t(), modelPath));
    for (TensorProto &tensor : *attribute.mutable_tensors())
      QO_TRY(loadExternalData(tensor, modelPath));
  }
  for (GraphProto *graph : getGraphs(node)) {
    for (TensorProto &tensor : *graph->mutable_initializer())
      QO_TRY(loadExternalData(tensor, modelPath));
    for (NodeProto &inner : *graph->mutable_node())
      QO_TRY(loadAllExternalData(inner, modelPath));
  }
  return Error::success();
}

static void askRunner(net::CompositeOp op, const OnnxRunner &runner) {
  if (!runner || op.getNumOperands() == 0 ||
      !llvm::all_of(op.getOperandTypes(), net::isHeld) ||
      llvm::all_of(op.getResultTypes(), net::isHeld))
    return;
  std::optional<OnnxSession> session = runner(exportAlone(op));
  if (!session)
    return;
  for (auto [result, desc] : llvm::zip(op.getResults(), session->outputs))
    if (desc && !net::isHeld(result.getType()))
      result.setType(RankedTensorType::get(
          desc->shape, net::getPlainType(op.getContext(), desc->elementType)));
}

Expected<SmallVector<Value>>
onnx::createOpaque(ImportContext &context, NodeProto &node,
                   const std::string &name, ArrayRef<Value> inputs,
                   ArrayRef<Type> types, StringRef reason) {
  QO_TRY(loadAllExternalData(node, context.modelPath));
  SmallVector<Value> operands(inputs);
  for (Value &operand : operands) {
    if (!context.fourBitValues.contains(operand) || !net::isConstant(operand))
      continue;
    TensorProto packed;
    storeTensor(net::getConstant(operand), /*asFourBit=*/true, packed);
    packed.set_name(name + ".constant");
    QO_ASSIGN(operand, createForeignConstant(context, packed));
  }
  OperationState state = describe(context, node, name, operands);
  if (SmallVector<std::string> captures = getCaptures(node); !captures.empty())
    state.addAttribute("captures",
                       context.builder.getStrArrayAttr(
                           llvm::to_vector_of<StringRef>(captures)));
  if (!reason.empty())
    state.addAttribute(
        net::kFloatReasonAttr,
        context.builder.getStringAttr("it is passed through, as " + reason));
  state.addTypes(types);
  state.addRegion();
  auto op = cast<net::CompositeOp>(context.builder.create(state));
  askRunner(op, context.options.runner);
  return spreadResults(op, node);
}

static NodeProto makeNode(StringRef opType, size_t numInputs) {
  NodeProto node;
  node.set_op_type(opType.str());
  while (numInputs-- > 0)
    node.add_input("input");
  node.add_output("output");
  return node;
}

static Expected<Value> createOne(ImportContext &context, NodeProto node,
                                 const std::string &name,
                                 ArrayRef<Value> inputs, Type type) {
  QO_ASSIGN(SmallVector<Value> results,
            createOpaque(context, node, name, inputs, type, ""));
  return results.front();
}

Expected<Value> onnx::createForeignConstant(ImportContext &context,
                                            TensorProto &tensor) {
  NodeProto node = makeNode("Constant", 0);
  std::string name = tensor.name();
  AttributeProto &value = *node.add_attribute();
  value.set_name("value");
  value.set_type(AttributeProto::TENSOR);
  value.mutable_t()->Swap(&tensor);
  return createOne(context, std::move(node), name, {},
                   context.builder.getNoneType());
}

Value onnx::createForeignInput(ImportContext &context, StringRef name) {
  NodeProto node = makeNode(name, 0);
  node.set_domain(kInputDomain.str());
  return cantFail(
      createOne(context, node, name.str(), {}, context.builder.getNoneType()));
}

/// Returns the input rank that a layer with these weights implies, or 0.
static int64_t findInputRank(const ImportContext &context, StringRef kind,
                             Value weights, Type result) {
  if (llvm::is_contained({"Conv", "ConvTranspose", "com.microsoft.FusedConv"},
                         kind))
    return getRank(weights);
  if (llvm::is_contained({"GRU", "LSTM", "RNN", "com.microsoft.Attention"},
                         kind))
    return 3;
  if (kind == "Gemm" && context.opset < 29)
    return 2;
  if (kind == "MatMul" && getRank(weights) == 2 && net::isHeld(result))
    return cast<ShapedType>(result).getRank();
  return 0;
}

Expected<Value> onnx::importOnUnknown(ImportContext &context,
                                      const NodeProto &node,
                                      const std::string &name,
                                      ArrayRef<Value> inputs, Type result) {
  if (inputs.size() < 2 || !inputs[0] || !inputs[1] ||
      net::isHeld(inputs[0].getType()) || !net::isHeld(inputs[1].getType()))
    return Value();
  Value x = inputs[0];
  RankedTensorType weights = net::getTensorType(inputs[1]);
  std::string kind = getQualifiedType(node);
  if (int64_t rank = findInputRank(context, kind, inputs[1], result)) {
    x.setType(weights.clone(Shape(rank, kDynamic)));
    return Value();
  }
  if (kind != "MatMul" || weights.getRank() != 2 || !net::isConstant(inputs[1]))
    return Value();

  NodeProto plain = makeNode("MatMul", 2);
  NodeReader reader(context, plain, name, {});
  Composer c(reader);
  ShapeRef extents = weights.getShape();
  QO_ASSIGN(Value rows, createOne(context, makeNode("Reshape", 2),
                                  name + ".rows", {x, c.ints({-1, extents[0]})},
                                  weights.clone({kDynamic, extents[0]})));
  QO_ASSIGN(
      Value shape,
      createOne(context, makeNode("Shape", 1), name + ".shape", x,
                RankedTensorType::get(kDynamic, context.builder.getI64Type())));
  shape = c.concat(
      {c.slice(shape, 0, c.ints(0), c.ints(-1)), c.ints(extents[1])}, 0);
  QO_ASSIGN(Value product, c.finish(c.matmul(rows, inputs[1])));
  return createOne(context, makeNode("Reshape", 2), name + ".restored",
                   {product, shape},
                   UnrankedTensorType::get(weights.getElementType()));
}
