//===- Import.cpp - Reads a .tflite file ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Target/LiteRT/LiteRtFile.h"

#include "PackedFiles.h"
#include "Tensors.h"

#include "quantopt/Conversion/LiteRt.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Verify.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Support/Names.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/JSON.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::litert_file;

using Tables = SmallVector<TableReader, 0>;
using Values = SmallVector<Value>;

static Error refuseDamaged(StringRef what) {
  return makeError("the file is damaged: {0}; export the model again", what);
}

static std::string toName(StringRef text) {
  std::string name =
      llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
  std::erase(name, '\0');
  return name;
}

namespace {

/// The state that all subgraphs share.
struct ModelReader {
  ModelReader(StringRef bytes, const TableReader &root, ModuleOp module)
      : bytes(bytes), codes(root.getTables(kModelCodes)),
        graphs(root.getTables(kModelGraphs)),
        buffers(root.getTables(kModelBuffers)), builder(module.getBodyRegion()),
        loc(module.getLoc()) {}

  /// A file of over 2 GB keeps its buffers after the tables.
  ArrayRef<uint8_t> getBuffer(uint32_t index) const {
    if (index >= buffers.size())
      return {};
    auto offset = buffers[index].get<uint64_t>(kBufferOffset);
    return offset > 1 ? llvm::arrayRefFromStringRef(bytes.substr(
                            offset, buffers[index].get<uint64_t>(kBufferSize)))
                      : buffers[index].getVector<uint8_t>(kBufferData);
  }

  /// Adds the ops of a subgraph at the builder, and returns its outputs.
  Expected<Values> inlineGraph(uint32_t index, ValueRange arguments);

  StringRef bytes;
  Tables codes, graphs, buffers;
  OpBuilder builder;
  Location loc;
  /// Tensors with one buffer and one type share their elements.
  DenseMap<std::pair<uint32_t, Type>, ElementsAttr> elements;
  int64_t depth = 0, numOps = 0;
};

class GraphReader {
public:
  GraphReader(const TableReader &graph, ModelReader &model)
      : graph(graph), tensors(graph.getTables(kGraphTensors)), model(model),
        builder(model.builder), loc(model.loc) {}

  Expected<Values> read(ValueRange arguments) {
    ArrayRef<int32_t> inputs = graph.getVector<int32_t>(kGraphInputs);
    if (inputs.size() != arguments.size())
      return refuseDamaged("a subgraph gets the wrong number of inputs");
    for (auto [index, argument] : llvm::zip_equal(inputs, arguments))
      values[index] = argument;
    Tables ops = graph.getTables(kGraphOps);
    QO_TRY(checkLimit(Limit::Nodes, model.numOps += std::ssize(ops) + 1));
    for (const TableReader &op : ops)
      QO_TRY(readOp(op));
    Values outputs;
    for (int32_t index : graph.getVector<int32_t>(kGraphOutputs)) {
      QO_ASSIGN(outputs.emplace_back(), getValue(index));
    }
    return outputs;
  }

  std::string getName(int32_t index) const {
    return isTensor(index) ? toName(tensors[index].getText(kTensorName)) : "";
  }

  Expected<Type> getType(int32_t index) const {
    if (!isTensor(index))
      return refuseDamaged("an op names a tensor that does not exist");
    return inContext("tensor '" + getName(index) + "'",
                     readType(tensors[index], builder.getContext()));
  }

private:
  bool isTensor(int32_t index) const {
    return index >= 0 && index < std::ssize(tensors);
  }

  Expected<Value> getValue(int32_t index) {
    if (auto found = values.find(index); found != values.end())
      return found->second;
    QO_ASSIGN(Type type, getType(index));
    QO_ASSIGN(Value constant, inContext("tensor '" + getName(index) + "'",
                                        readConstant(tensors[index], type)));
    return values[index] = constant;
  }

  Expected<Value> readConstant(const TableReader &tensor, Type type) {
    if (!isHeld(type))
      return makeError("quant-opt has no constants of its type; cut it off in "
                       "the model's source");
    TensorDesc desc{getStorageType(type),
                    Shape(cast<ShapedType>(type).getShape())};
    auto buffer = tensor.get<uint32_t>(kTensorBuffer);
    if (tensor.get<uint8_t>(kTensorIsVariable) != 0) {
      llvm::replace(desc.shape, kDynamic, int64_t(1));
      QO_ASSIGN(Tensor zeros, Tensor::allocate(desc));
      llvm::fill(zeros.getBytes(), 0);
      return createConstant(builder, loc, zeros, "state",
                            getElementTypeOrSelf(type));
    }
    ElementsAttr &elements = model.elements[{buffer, type}];
    if (!elements) {
      QO_ASSIGN(Tensor dense,
                readElements(tensor, desc, model.getBuffer(buffer)));
      elements = makeElementsAttr(builder.getContext(), dense, "weights");
    }
    return builder.getContext()
        ->getLoadedDialect<NetDialect>()
        ->materializeConstant(builder, elements, type, loc)
        ->getResult(0);
  }

  Attribute readField(const TableReader &options, const Field &field) {
    switch (field.kind) {
    case Field::Kind::Byte:
      return builder.getI64IntegerAttr(
          options.get<int8_t>(field.place, static_cast<int8_t>(field.absent)));
    case Field::Kind::Int:
    case Field::Kind::Graph:
      return builder.getI64IntegerAttr(
          options.get<int32_t>(field.place, field.absent));
    case Field::Kind::Long:
      return builder.getI64IntegerAttr(options.get<int64_t>(field.place));
    case Field::Kind::Float:
      return builder.getF32FloatAttr(options.get<float>(field.place));
    case Field::Kind::Ints:
      return builder.getDenseI64ArrayAttr(
          llvm::to_vector_of<int64_t>(options.getVector<int32_t>(field.place)));
    case Field::Kind::Floats:
      return builder.getDenseF32ArrayAttr(
          options.getVector<float>(field.place));
    }
    llvm_unreachable("unknown kind of field");
  }

  Error readOp(const TableReader &op) {
    auto at = op.get<uint32_t>(kOpCode);
    if (at >= model.codes.size())
      return refuseDamaged("an op has no code");
    Values inputs;
    for (int32_t index : op.getVector<int32_t>(kOpInputs)) {
      QO_ASSIGN(inputs.emplace_back(),
                index == -1 ? Expected<Value>(Value()) : getValue(index));
    }
    ArrayRef<int32_t> outputs = op.getVector<int32_t>(kOpOutputs);
    SmallVector<Type> types;
    for (int32_t index : outputs) {
      QO_ASSIGN(types.emplace_back(), getType(index));
    }
    QO_ASSIGN(Values results, createOp(op, model.codes[at], inputs, types));
    if (results.size() != outputs.size())
      return refuseDamaged("a subgraph has the wrong number of outputs");
    for (auto [index, result] : llvm::zip_equal(outputs, results))
      values[index] = result;
    return Error::success();
  }

  Shape findStates(const TableReader &op) const {
    Shape states;
    int64_t operand = 0;
    for (int32_t index : op.getVector<int32_t>(kOpInputs)) {
      if (isTensor(index) &&
          tensors[index].get<uint8_t>(kTensorIsVariable) != 0)
        states.push_back(operand);
      operand += isTensor(index);
    }
    return states;
  }

  /// `inputs` holds null for each input that the op leaves out.
  Expected<Values> createOp(const TableReader &op, const TableReader &entry,
                            ArrayRef<Value> inputs, TypeRange types) {
    Values present(inputs);
    llvm::erase(present, Value());
    ValueRange operands = present;
    int32_t code = std::max<int32_t>(entry.get<int8_t>(kCodeShort),
                                     entry.get<int32_t>(kCodeLong));
    // A STABLEHLO_COMPOSITE only gives a subgraph a name that delegates can
    // recognize, so it is inlined.
    if (code == kCompositeCode)
      return model.inlineGraph(
          op.getTable(kOpLaterOptions).get<uint32_t>(kCompositeGraph),
          operands);
    const OpSchema *schema = findOp(code);
    ArrayRef<int32_t> outputs = op.getVector<int32_t>(kOpOutputs);
    if (outputs.empty() || (!schema && code != kCustomCode))
      return makeError(
          "it has the built-in op number {0}, which keeps variables or tables "
          "between runs, or is newer than quant-opt; export the model with its "
          "states as inputs and outputs",
          code);
    TableReader options = op.getTable(kOpOptions);
    std::string name = getName(outputs.front());
    if (schema && (schema->name == "IF" || schema->name == "WHILE")) {
      auto create = schema->name == "IF" ? &GraphReader::createIf
                                         : &GraphReader::createLoop;
      if (operands.empty() ||
          !llvm::all_of(llvm::concat<Type>(operands.getTypes(), types), isHeld))
        return makeError("{0} '{1}' passes tensors that hold no numbers, such "
                         "as lists; unroll it in the model's source",
                         schema->name, name);
      QO_ASSIGN(Operation * holder,
                (this->*create)(operands, types, options.get<uint32_t>(slot(0)),
                                options.get<uint32_t>(slot(1))));
      setNodeName(holder, name);
      return Values(holder->getResults());
    }

    if (!op.getVector<int32_t>(kOpIntermediates).empty() &&
        isQuantized(types.front()) &&
        !(schema && schema->name == "UNIDIRECTIONAL_SEQUENCE_LSTM"))
      return makeError(
          "'{0}' is a recurrent layer on integers; start from the float model",
          name);
    NamedAttrList parameters;
    if (!schema)
      parameters.set(kCustomOptions,
                     builder.getStringAttr(llvm::toStringRef(
                         op.getVector<uint8_t>(kOpCustomOptions))));
    else if (options && op.get<uint8_t>(kOpOptionsKind) == schema->optionsKind)
      for (const Field &field : schema->fields)
        parameters.set(field.name, readField(options, field));
    CompositeOp composite = createOpaque(
        builder, loc,
        {schema ? kLiteRtDomain : kLiteRtCustomDomain,
         schema ? schema->name : entry.getText(kCodeCustom),
         std::max(entry.get<int32_t>(kCodeVersion), 1), parameters.getAttrs()},
        inputs, types, builder.getStringAttr(name));
    if (Shape states = findStates(op); !states.empty())
      setLiteRtHint(composite, kStatesHint,
                    builder.getDenseI64ArrayAttr(states));
    if (!llvm::all_of(types, isHeld))
      setLiteRtHint(
          composite, kResultsHint,
          builder.getArrayAttr(
              llvm::map_to_vector(outputs, [&](int32_t index) -> Attribute {
                Shape described = readShape(tensors[index]);
                described.insert(described.begin(),
                                 tensors[index].get<int8_t>(kTensorType));
                return builder.getDenseI64ArrayAttr(described);
              })));
    return Values(composite.getResults());
  }

  ValueRange enter(Region &region, TypeRange types) {
    return builder
        .createBlock(&region, {}, types, SmallVector(types.size(), loc))
        ->getArguments();
  }

  Expected<Operation *> createIf(ValueRange operands, TypeRange types,
                                 uint32_t thenGraph, uint32_t elseGraph) {
    auto branch = IfOp::create(builder, loc, types, operands.front(),
                               operands.drop_front(), nullptr, nullptr);
    OpBuilder::InsertionGuard guard(builder);
    for (auto [region, index] : llvm::zip_equal(
             branch->getRegions(), std::array{thenGraph, elseGraph})) {
      QO_ASSIGN(Values results,
                model.inlineGraph(
                    index, enter(region, operands.drop_front().getTypes())));
      YieldOp::create(builder, loc, results);
    }
    return branch;
  }

  Expected<Value> readCondition(uint32_t index, ValueRange operands) {
    QO_ASSIGN(Values results, model.inlineGraph(index, operands));
    if (results.size() != 1 || !isHeld(results[0].getType()))
      return refuseDamaged("a loop has no condition");
    return results[0];
  }

  Expected<Operation *> createLoop(ValueRange operands, TypeRange types,
                                   uint32_t condition, uint32_t body) {
    QO_ASSIGN(Value first, readCondition(condition, operands));
    Value trips =
        createConstant(builder, loc, Tensor::copyOf<int64_t>({}, INT64_MAX));
    auto loop = LoopOp::create(builder, loc, types, trips, first, operands,
                               operands.size(), nullptr, nullptr);
    OpBuilder::InsertionGuard guard(builder);
    SmallVector<Type> passed{trips.getType(),
                             getTensorType(first).clone(ShapeRef())};
    llvm::append_range(passed, operands.getTypes());
    QO_ASSIGN(
        Values next,
        model.inlineGraph(body, enter(loop.getBody(), passed).drop_front(2)));
    QO_ASSIGN(Value again, readCondition(condition, next));
    next.insert(next.begin(), again);
    YieldOp::create(builder, loc, next);
    return loop;
  }

  TableReader graph;
  Tables tensors;
  ModelReader &model;
  OpBuilder &builder;
  Location loc;
  std::map<int32_t, Value> values;
};

} // namespace

Expected<Values> ModelReader::inlineGraph(uint32_t index,
                                          ValueRange arguments) {
  if (index >= graphs.size())
    return refuseDamaged("it names a subgraph that does not exist");
  QO_TRY(checkLimit(Limit::NestingDepth, depth++));
  Expected<Values> results = GraphReader(graphs[index], *this).read(arguments);
  --depth;
  return results;
}

/// A port goes by its name in the signature, if it has one there.
static ArrayAttr describePorts(ArrayRef<int32_t> indices, const Tables &named,
                               const GraphReader &graph, Builder builder) {
  std::multimap<int32_t, std::string> keys;
  for (const TableReader &entry : named)
    keys.emplace(entry.get<int32_t>(kEntryIndex),
                 toName(entry.getText(kEntryName)));
  NameUniquer names;
  SmallVector<Attribute> ports;
  for (int32_t index : indices) {
    std::string tensor = graph.getName(index);
    auto key = keys.extract(index);
    std::string name = key ? key.mapped() : tensor;
    name = names.claim(name.empty() ? "tensor" + std::to_string(index) : name);
    NamedAttrList attrs;
    attrs.set(kNameAttr, builder.getStringAttr(name));
    if (name != tensor)
      attrs.set(kLiteRtAttr,
                builder.getDictionaryAttr(
                    {{kTensorHint, builder.getStringAttr(tensor)}}));
    ports.push_back(attrs.getDictionary(builder.getContext()));
  }
  return builder.getArrayAttr(ports);
}

/// Without a `signature`, this reads the first subgraph.
static Error readFunction(const TableReader &signature, StringRef name,
                          ModelReader &model) {
  auto index = signature.get<uint32_t>(kSignatureGraph);
  if (index >= model.graphs.size())
    return refuseDamaged("it lacks a subgraph");
  OpBuilder &builder = model.builder;
  OpBuilder::InsertionGuard guard(builder);
  GraphReader graph(model.graphs[index], model);
  ArrayRef<int32_t> inputs =
      model.graphs[index].getVector<int32_t>(kGraphInputs);
  SmallVector<Type> types;
  for (int32_t input : inputs) {
    QO_ASSIGN(types.emplace_back(), graph.getType(input));
    if (!isHeld(types.back()))
      return makeError("input '{0}' holds no numbers; export the model without "
                       "the ops that read strings",
                       graph.getName(input));
  }
  auto function = func::FuncOp::create(builder, model.loc, name,
                                       builder.getFunctionType(types, {}));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  QO_ASSIGN(Values results, model.inlineGraph(index, function.getArguments()));
  func::ReturnOp::create(builder, model.loc, results);
  function.setType(
      builder.getFunctionType(types, ValueRange(results).getTypes()));
  function.setArgAttrsAttr(describePorts(
      inputs, signature.getTables(kSignatureInputs), graph, builder));
  function.setResAttrsAttr(
      describePorts(model.graphs[index].getVector<int32_t>(kGraphOutputs),
                    signature.getTables(kSignatureOutputs), graph, builder));
  if (!signature)
    setLiteRtHint(function, kUnsignedHint, builder.getUnitAttr());
  return Error::success();
}

static void readMetadata(const TableReader &root, ModelReader &model,
                         ModuleOp module) {
  // These entries describe the ops and the tensors, so a conversion makes them
  // stale.
  static constexpr StringRef kOutdated[] = {"",
                                            "min_runtime_version",
                                            "OfflineMemoryAllocation",
                                            "model_control_dependencies",
                                            "buffer_location",
                                            "debug_metadata",
                                            "reduced_precision_support"};
  Builder &builder = model.builder;
  NamedAttrList entries;
  for (const TableReader &entry : root.getTables(kModelMetadata))
    if (std::string name = toName(entry.getText(kEntryName));
        !llvm::is_contained(kOutdated, name))
      entries.set(name, builder.getStringAttr(llvm::toStringRef(model.getBuffer(
                            entry.get<uint32_t>(kEntryIndex)))));
  setLiteRtHint(module, kDescriptionHint,
                builder.getStringAttr(root.getText(kModelDescription)));
  if (!entries.empty())
    setLiteRtHint(module, kMetadataHint,
                  entries.getDictionary(module.getContext()));
  if (std::string zip = takePackedFiles(model.bytes); !zip.empty())
    setLiteRtHint(module, kPackedFilesHint, builder.getStringAttr(zip));
}

static Error readModel(StringRef bytes, FlatFile &file, ModuleOp module) {
  if (!file.check(file.verifier.VerifyOffset(bytes.bytes_begin(), 0)))
    return Error::success();
  TableReader root(flatbuffers::GetRoot<flatbuffers::Table>(bytes.data()),
                   file);
  ModelReader model(bytes, root, module);
  Tables signatures = root.getTables(kModelSignatures);
  if (signatures.empty())
    signatures.emplace_back(nullptr, file);
  NameUniquer names;
  for (const TableReader &signature : signatures) {
    std::string key = toName(signature.getText(kSignatureKey));
    QO_TRY(readFunction(signature, names.claim(key.empty() ? "main" : key),
                        model));
  }
  readMetadata(root, model, module);
  return Error::success();
}

Expected<OwningOpRef<ModuleOp>>
quantopt::importLiteRt(StringRef bytes, StringRef path, MLIRContext &context) {
  if (bytes.size() < 8 ||
      !flatbuffers::BufferHasIdentifier(bytes.data(), kIdentifier))
    return makeError("this is no .tflite file; if it came from Git LFS or an "
                     "archive, fetch or unpack the model itself");
  context.loadDialect<NetDialect>();
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(FileLineColLoc::get(&context, path, 0, 0));
  stampVersion(*module);
  FlatFile file(bytes.take_front(FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  Error error = readModel(bytes, file, *module);
  if (!file.isSound) {
    consumeError(std::move(error));
    return refuseDamaged("a table reaches past its end");
  }
  QO_TRY(std::move(error));
  if (Error complaint = net::verifyQuietly(*module))
    return refuseDamaged(toString(std::move(complaint)));
  return module;
}
