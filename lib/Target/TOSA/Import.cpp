//===- Import.cpp - Reads TOSA's flatbuffer -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Target/TOSA/TosaFile.h"

#include "Schema.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Verifier.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Limits.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::tosa_file;

namespace {

class BlockReader {
public:
  BlockReader(const TableReader &block, ModuleOp module)
      : block(block), builder(OpBuilder::atBlockEnd(module.getBody())),
        loc(module.getLoc()) {}

  Error read() {
    QO_TRY(readDeclarations());
    network = func::FuncOp::create(builder, loc, "main",
                                   builder.getFunctionType({}, {}));
    Block *body = network.addEntryBlock();
    builder.setInsertionPointToEnd(body);
    SmallVector<StringRef> inputs = block.getTexts(kBlockInputs);
    for (StringRef name : inputs) {
      QO_ASSIGN(const Declaration *input, find(name));
      values[name] = body->addArgument(input->type, loc);
    }
    SmallVector<TableReader, 0> ops = block.getTables(kBlockOps);
    QO_TRY(checkLimit(Limit::Nodes, std::ssize(ops)));
    // Constants may come after their readers.
    for (bool takesConstants : {true, false})
      for (const TableReader &op : ops)
        if (op.getTexts(kOpInputs).empty() == takesConstants)
          QO_TRY(readOp(op));
    SmallVector<StringRef> outputs = block.getTexts(kBlockOutputs);
    QO_ASSIGN(SmallVector<Value> results, lookUp(outputs));
    func::ReturnOp::create(builder, loc, results);
    network.setType(builder.getFunctionType(body->getArgumentTypes(),
                                            ValueRange(results).getTypes()));
    network.setAllArgAttrs(getPortAttrs(kInputsKey, inputs));
    network.setAllResultAttrs(getPortAttrs(kOutputsKey, outputs));
    return Error::success();
  }

private:
  struct Declaration {
    Type type;
    /// These describe the elements, if a constant defines the tensor or shape.
    ShapedType dataType;
    ArrayRef<uint8_t> data;
  };

  Error readDeclarations() {
    for (const TableReader &tensor : block.getTables(kBlockTensors)) {
      Shape shape = llvm::to_vector_of<int64_t, 6>(
          tensor.getVector<int32_t>(kTensorShape));
      Type element =
          decodeType(tensor.get<uint32_t>(kTensorType), loc.getContext());
      StringRef name = tensor.getText(kName);
      QO_TRY(inContext("tensor '" + name + "'", checkShape(shape)));
      if (!element)
        return makeError("tensor '{0}' has a type that TOSA 1.0 lacks", name);
      auto type = RankedTensorType::get(shape, element);
      declared[name] = {type, type, tensor.getVector<uint8_t>(kTensorData)};
    }
    for (const TableReader &shape : block.getTables(kBlockShapes)) {
      auto rank = static_cast<int>(shape.get<uint32_t>(kShapeRank) & INT32_MAX);
      declared[shape.getText(kName)] = {
          getShapeType(rank, loc.getContext()),
          RankedTensorType::get(rank, builder.getIndexType()),
          shape.getVector<uint8_t>(kShapeData)};
    }
    return Error::success();
  }

  Expected<const Declaration *> find(StringRef name) const {
    auto found = declared.find(name);
    if (found == declared.end())
      return makeError("tensor '{0}' is not declared", name);
    return &found->second;
  }

  Expected<SmallVector<Value>> lookUp(ArrayRef<StringRef> names) const {
    SmallVector<Value> found;
    for (StringRef name : names)
      if (!found.emplace_back(values.lookup(name)))
        return makeError("tensor '{0}' is read before an op gives it", name);
    return found;
  }

  Attribute readField(const TableReader &fields, size_t index, StringRef name,
                      Type elementType) {
    switch (getFieldKind(name)) {
    case FieldKind::Flag:
      return builder.getBoolAttr(fields.get<uint8_t>(slot(index)));
    case FieldKind::Axis:
      return builder.getI32IntegerAttr(fields.get<int32_t>(slot(index)));
    case FieldKind::Ints: {
      ArrayRef<int32_t> ints = fields.getVector<int32_t>(slot(index));
      if (name == "perms")
        return builder.getDenseI32ArrayAttr(ints);
      return builder.getDenseI64ArrayAttr(llvm::to_vector_of<int64_t>(ints));
    }
    case FieldKind::Bytes: {
      DenseElementsAttr one =
          unpackElements(fields.getVector<uint8_t>(slot(index)),
                         RankedTensorType::get({}, elementType));
      return one ? one.getSplatValue<Attribute>() : nullptr;
    }
    case FieldKind::Type: {
      Type type =
          decodeType(fields.get<uint32_t>(slot(index)), loc.getContext());
      return type ? TypeAttr::get(type) : nullptr;
    }
    case FieldKind::Mode:
      return decodeMode(name, fields.get<uint32_t>(slot(index)),
                        loc.getContext());
    }
    llvm_unreachable("unknown kind of field");
  }

  /// Parses an op's location. Other tools may have written any text there.
  Location readLocation(StringRef text) {
    if (!text.starts_with("loc(") || errorToBool(checkBracketDepth(text, "//")))
      return loc;
    auto parsed =
        dyn_cast_or_null<LocationAttr>(parseAttribute(text, loc.getContext()));
    if (auto fused = dyn_cast_or_null<FusedLocWith<DictionaryAttr>>(parsed))
      ports = fused.getMetadata();
    auto name = parsed ? parsed.findInstanceOf<NameLoc>() : nullptr;
    return name ? NameLoc::get(name.getName(), loc) : loc;
  }

  Error readOp(const TableReader &op) {
    auto code = op.get<uint32_t>(kOpCode);
    SmallVector<StringRef> outputs = op.getTexts(kOpOutputs);
    if (getOpName(code).empty() || outputs.empty())
      return makeError(
          "we read no op of code {0} from a .tosa file; convert it "
          "to MLIR with tosa-translate --deserialize",
          code);
    OperationState state(readLocation(op.getTable(kOpLocation).getText(kName)),
                         getOpName(code));
    QO_ASSIGN(state.operands, lookUp(op.getTexts(kOpInputs)));
    const Declaration *result = nullptr;
    for (StringRef name : outputs) {
      QO_ASSIGN(result, find(name));
      state.addTypes(result->type);
    }
    auto add = [&](StringRef name, Attribute value) -> Error {
      if (!value)
        return makeError("the op that gives '{0}' has no valid '{1}'",
                         outputs.front(), name);
      state.addAttribute(name, value);
      return Error::success();
    };
    if (state.operands.empty())
      QO_TRY(add("values", unpackElements(result->data, result->dataType)));
    for (auto [index, name] : llvm::enumerate(getAttributeNames(code)))
      QO_TRY(add(name, readField(op.getTable(kOpAttributes), index, name,
                                 result->dataType.getElementType())));
    for (auto [name, value] :
         llvm::zip_equal(outputs, builder.create(state)->getResults()))
      values[name] = value;
    return Error::success();
  }

  SmallVector<DictionaryAttr> getPortAttrs(StringRef key,
                                           ArrayRef<StringRef> names) {
    auto stored = ports ? ports.getAs<ArrayAttr>(key) : nullptr;
    SmallVector<DictionaryAttr> all;
    for (auto [index, name] : llvm::enumerate(names)) {
      NamedAttrList attrs(stored && index < stored.size()
                              ? dyn_cast<DictionaryAttr>(stored[index])
                              : nullptr);
      attrs.set(kNameAttr, builder.getStringAttr(name));
      all.push_back(attrs.getDictionary(loc.getContext()));
    }
    return all;
  }

  const TableReader &block;
  OpBuilder builder;
  Location loc;
  func::FuncOp network;
  DictionaryAttr ports;
  llvm::StringMap<Declaration> declared;
  llvm::StringMap<Value> values;
};

} // namespace

static Error readGraph(const TableReader &graph, ModuleOp module) {
  if (auto major = graph.getTable(kGraphVersion).get<int32_t>(kMajor);
      major != 1)
    return makeError("the file is not in version 1 of TOSA; write it again "
                     "with today's tools");
  for (const TableReader &region : graph.getTables(kGraphRegions))
    for (const TableReader &block : region.getTables(kRegionBlocks))
      return BlockReader(block, module).read();
  return makeError("the file holds no graph");
}

Expected<OwningOpRef<ModuleOp>>
quantopt::importTosa(StringRef bytes, StringRef path, MLIRContext &context) {
  constexpr size_t kHeaderSize = 8;
  if (bytes.size() < kHeaderSize ||
      bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flatbuffers::BufferHasIdentifier(bytes.data(), kIdentifier))
    return makeError("this is no TOSA flatbuffer; if it is MLIR, rename it to "
                     "end in .mlir");
  context.loadDialect<NetDialect>();
  // This loads the TOSA dialect, whose header only Schema.cpp includes.
  getShapeType(0, &context);
  FlatFile source(bytes);
  std::string complaint;
  ScopedDiagnosticHandler capture(
      &context, [&](Diagnostic &diagnostic) { complaint = diagnostic.str(); });
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(FileLineColLoc::get(&context, path, 0, 0));
  uint32_t root = source.verifier.VerifyOffset(0);
  source.check(root != 0);
  Error error = readGraph({bytes.data() + root, source}, *module);
  if (!source.isSound) {
    consumeError(std::move(error));
    return makeError("the file is damaged or cut short; copy it again");
  }
  QO_TRY(std::move(error));
  if (failed(verify(*module)))
    return llvm::createStringError(complaint);
  return module;
}
