//===- Composites.cpp - Nodes that are written back as they came ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composites.h"
#include "Annotations.h"
#include "Graphs.h"
#include "Opsets.h"
#include "mlir/IR/Builders.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Interpreter/EvaluatorRegistry.h"
#include "quantopt/Target/ONNX/ONNX.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using google::protobuf::MessageLite;

Attribute onnx::toBytesAttr(const MessageLite &message, MLIRContext *context) {
  std::string bytes = message.SerializeAsString();
  return DenseElementsAttr::getFromRawBuffer(
      RankedTensorType::get(std::ssize(bytes), IntegerType::get(context, 8)),
      {bytes.data(), bytes.size()});
}

void onnx::fromBytesAttr(Attribute bytes, MessageLite &message) {
  auto dense = dyn_cast_or_null<DenseElementsAttr>(bytes);
  std::optional<Tensor> tensor =
      dense ? llvm::expectedToOptional(net::readElementsAttr(dense))
            : std::nullopt;
  if (!tensor ||
      !message.ParseFromArray(tensor->getData(),
                              static_cast<int>(tensor->getBytes().size())))
    message.Clear();
}

static Attribute toParameter(const AttributeProto &attribute, Builder builder) {
  switch (attribute.type()) {
  case AttributeProto::INT:
    return builder.getI64IntegerAttr(attribute.i());
  case AttributeProto::FLOAT:
    return builder.getF32FloatAttr(attribute.f());
  case AttributeProto::STRING:
    return builder.getStringAttr(attribute.s());
  case AttributeProto::INTS:
    return builder.getDenseI64ArrayAttr(llvm::to_vector(attribute.ints()));
  case AttributeProto::FLOATS:
    return builder.getDenseF32ArrayAttr(llvm::to_vector(attribute.floats()));
  case AttributeProto::STRINGS:
    return builder.getStrArrayAttr(
        llvm::to_vector_of<StringRef>(attribute.strings()));
  default:
    return toBytesAttr(attribute, builder.getContext());
  }
}

static void fromParameter(Attribute parameter, AttributeProto &attribute) {
  if (auto number = dyn_cast<IntegerAttr>(parameter)) {
    attribute.set_type(AttributeProto::INT);
    attribute.set_i(number.getInt());
  } else if (auto real = dyn_cast<FloatAttr>(parameter)) {
    attribute.set_type(AttributeProto::FLOAT);
    attribute.set_f(static_cast<float>(real.getValueAsDouble()));
  } else if (auto text = dyn_cast<StringAttr>(parameter)) {
    attribute.set_type(AttributeProto::STRING);
    attribute.set_s(text.str());
  } else if (auto numbers = dyn_cast<DenseI64ArrayAttr>(parameter)) {
    attribute.set_type(AttributeProto::INTS);
    attribute.mutable_ints()->Add(numbers.asArrayRef().begin(),
                                  numbers.asArrayRef().end());
  } else if (auto reals = dyn_cast<DenseF32ArrayAttr>(parameter)) {
    attribute.set_type(AttributeProto::FLOATS);
    attribute.mutable_floats()->Add(reals.asArrayRef().begin(),
                                    reals.asArrayRef().end());
  } else if (auto texts = dyn_cast<ArrayAttr>(parameter)) {
    attribute.set_type(AttributeProto::STRINGS);
    for (StringRef each : texts.getAsValueRange<StringAttr>())
      attribute.add_strings(each.str());
  } else {
    fromBytesAttr(parameter, attribute);
  }
}

void onnx::describeComposite(const NodeProto &node, OperationState &state) {
  Builder builder(state.getContext());
  StringRef domain =
      isStandardDomain(node.domain()) ? StringRef() : node.domain();
  state.addAttribute(
      "domain",
      builder.getStringAttr(domain.empty() && node.op_type() == kMisplacedOp
                                ? StringRef(kMicrosoft)
                                : domain));
  state.addAttribute("op_type", builder.getStringAttr(node.op_type()));
  NamedAttrList parameters;
  for (const AttributeProto &attribute : node.attribute())
    if (!attribute.name().empty())
      parameters.set(attribute.name(), toParameter(attribute, builder));
  if (!parameters.empty())
    state.addAttribute("parameters",
                       parameters.getDictionary(state.getContext()));
  for (auto [key, names] : {std::pair("absent_inputs", &node.input()),
                            {"absent_outputs", &node.output()}}) {
    Shape absent;
    for (auto [position, name] : llvm::enumerate(*names))
      if (name.empty())
        absent.push_back(static_cast<int64_t>(position));
    if (!absent.empty())
      state.addAttribute(key, builder.getDenseI64ArrayAttr(absent));
  }
}

static constexpr StringRef kFourBitOperands = "four_bit_operands";

void onnx::noteFourBitOperands(ShapeRef positions, OperationState &state) {
  Builder builder(state.getContext());
  if (!positions.empty())
    state.addAttribute(
        net::kOnnxAttr,
        builder.getDictionaryAttr(NamedAttribute(
            kFourBitOperands, builder.getDenseI64ArrayAttr(positions))));
}

bool onnx::isFourBitOperand(OpOperand &operand) {
  auto notes =
      operand.getOwner()->getAttrOfType<DictionaryAttr>(net::kOnnxAttr);
  auto positions =
      notes ? notes.getAs<DenseI64ArrayAttr>(kFourBitOperands) : nullptr;
  return positions && net::isConstant(operand.get()) &&
         getByteWidth(net::getStorageType(operand.get().getType())) == 1 &&
         llvm::is_contained(positions.asArrayRef(), operand.getOperandNumber());
}

static void renameCaptures(NodeProto &node,
                           const llvm::StringMap<std::string> &names) {
  auto rename = [&](std::string &name) {
    if (names.contains(name))
      name = names.at(name);
  };
  for (GraphProto *graph : getGraphs(node)) {
    for (NodeProto &inner : *graph->mutable_node()) {
      llvm::for_each(*inner.mutable_input(), rename);
      renameCaptures(inner, names);
    }
    for (ValueInfoProto &output : *graph->mutable_output())
      rename(*output.mutable_name());
  }
}

static auto withGaps(ArrayRef<std::string> names,
                     std::optional<ShapeRef> absent) {
  std::vector<std::string> all = names;
  for (int64_t position : absent.value_or(ShapeRef()))
    all.insert(all.begin() + position, "");
  return google::protobuf::RepeatedPtrField<std::string>(all.begin(),
                                                         all.end());
}

NodeProto onnx::restoreNode(net::CompositeOp op, ArrayRef<std::string> inputs,
                            ArrayRef<std::string> outputs) {
  NodeProto node;
  node.set_op_type(op.getOpType().str());
  if (!op.getDomain().empty() &&
      (op.getDomain() != kMicrosoft || op.getOpType() != kMisplacedOp))
    node.set_domain(op.getDomain().str());
  for (NamedAttribute parameter : NamedAttrList(op.getParametersAttr())) {
    AttributeProto &attribute = *node.add_attribute();
    fromParameter(parameter.getValue(), attribute);
    attribute.set_name(parameter.getName().str());
  }
  llvm::StringMap<std::string> captured;
  if (ArrayAttr captures = op.getCapturesAttr()) {
    for (auto [inner, outer] :
         llvm::zip_equal(captures.getAsValueRange<StringAttr>(),
                         inputs.take_back(captures.size())))
      captured[inner] = outer;
    inputs = inputs.drop_back(captures.size());
  }
  renameCaptures(node, captured);
  *node.mutable_input() = withGaps(inputs, op.getAbsentInputs());
  *node.mutable_output() = withGaps(outputs, op.getAbsentOutputs());
  return node;
}

std::string onnx::exportAlone(net::CompositeOp op) {
  ModelProto model;
  GraphProto &graph = *model.mutable_graph();
  graph.set_name("alone");
  std::vector<std::string> inputs, outputs;
  for (auto [index, operand] : llvm::enumerate(op.getOperands())) {
    inputs.push_back("quant_opt:input" + std::to_string(index));
    if (Tensor constant = net::getConstant(operand)) {
      TensorProto &tensor = *graph.add_initializer();
      tensor.set_name(inputs.back());
      storeTensor(constant, /*asFourBit=*/false, tensor);
    } else {
      describePort(*graph.add_input(), inputs.back(), operand.getType());
    }
  }
  for (unsigned index : llvm::seq(op.getNumResults()))
    graph.add_output()->set_name(
        outputs.emplace_back("quant_opt:output" + std::to_string(index)));
  *graph.add_node() = restoreNode(op, inputs, outputs);

  // While the model is imported, the ops around this one may not exist yet.
  auto module = op->getParentOfType<ModuleOp>();
  Opsets opsets = module ? readSourceOpsets(module) : Opsets();
  opsets.try_emplace("", kLowestOpset);
  opsets[op.getDomain().str()] = static_cast<int64_t>(op.getVersion());
  declareOpsets(opsets, model);
  return model.SerializeAsString();
}

void quantopt::runForeignOpsWith(OnnxRunner runner, MLIRContext &context) {
  EvaluatorRegistry::get(context).setFallback(
      [runner =
           std::move(runner)](Operation *op) -> EvaluatorRegistry::Evaluator {
        std::optional<OnnxSession> session =
            net::isOpaque(op) ? runner(exportAlone(cast<net::CompositeOp>(op)))
                              : std::nullopt;
        if (!session)
          return nullptr;
        return [run = session->run](
                   Operation *node,
                   ArrayRef<Tensor> operands) -> Expected<Results> {
          std::vector<Tensor> inputs;
          for (auto [value, tensor] :
               llvm::zip_equal(node->getOperands(), operands))
            if (!net::isConstant(value))
              inputs.push_back(tensor);
          QO_ASSIGN(std::vector<Tensor> outputs, run(inputs));
          return Results(outputs.begin(), outputs.end());
        };
      });
}
