//===- Export.cpp - Writes a .tflite file ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Target/LiteRT/LiteRtFile.h"

#include "PackedFiles.h"
#include "Schema.h"

#include "quantopt/Conversion/LiteRt.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Names.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::litert_file;

using Offset = flatbuffers::Offset<void>;

namespace {

/// Collects the fields of a table, since its children must be written first.
class Table {
public:
  explicit Table(flatbuffers::FlatBufferBuilder &file) : file(file) {}

  template <typename T>
  Table &add(flatbuffers::voffset_t field, T value, T absent = 0) {
    fields.push_back([=, this] { file.AddElement<T>(field, value, absent); });
    return *this;
  }

  Table &addChild(flatbuffers::voffset_t field, Offset child) {
    fields.push_back([=, this] { file.AddOffset(field, child); });
    return *this;
  }

  template <typename T>
  Table &addVector(flatbuffers::voffset_t field, ArrayRef<T> values) {
    return addChild(field,
                    file.CreateVector(values.data(), values.size()).Union());
  }

  Table &addText(flatbuffers::voffset_t field, StringRef text) {
    return addChild(field, file.CreateString(text.data(), text.size()).Union());
  }

  Offset finish() {
    flatbuffers::uoffset_t start = file.StartTable();
    for (const auto &write : fields)
      write();
    return file.EndTable(start);
  }

private:
  flatbuffers::FlatBufferBuilder &file;
  SmallVector<std::function<void()>> fields;
};

class ModelWriter {
public:
  explicit ModelWriter(ModuleOp module) : module(module) {
    addBuffer("");
    for (func::FuncOp function : listGraphs())
      graphOf.try_emplace(function.getName(), graphOf.size());
  }

  SmallVector<func::FuncOp> listGraphs() {
    return llvm::filter_to_vector(
        module.getOps<func::FuncOp>(),
        [](func::FuncOp each) { return !each.isDeclaration(); });
  }

  Error write(raw_ostream &os) {
    std::vector<Offset> graphs, signatures, metadata;
    for (func::FuncOp function : listGraphs()) {
      QO_ASSIGN(graphs.emplace_back(), addGraph(function));
      if (function.isPublic() && !getLiteRtHint(function, kUnsignedHint))
        signatures.push_back(addSignature(function));
    }
    if (auto entries = getLiteRtHint<DictionaryAttr>(module, kMetadataHint))
      for (NamedAttribute entry : entries)
        if (auto bytes = dyn_cast<StringAttr>(entry.getValue()))
          metadata.push_back(addEntry(entry.getName(), addBuffer(bytes)));
    auto description = getLiteRtHint<StringAttr>(module, kDescriptionHint);
    file.Finish(Table(file)
                    .add(kModelVersion, kSchemaVersion)
                    .addVector<Offset>(kModelCodes, codes)
                    .addVector<Offset>(kModelGraphs, graphs)
                    .addText(kModelDescription,
                             description ? description.getValue() : "quant-opt")
                    .addVector<Offset>(kModelBuffers, buffers)
                    .addVector<Offset>(kModelMetadata, metadata)
                    .addVector<Offset>(kModelSignatures, signatures)
                    .finish(),
                kIdentifier);
    os << llvm::toStringRef(ArrayRef(file.GetBufferPointer(), file.GetSize()));
    if (auto zip = getLiteRtHint<StringAttr>(module, kPackedFilesHint))
      os << placePackedFiles(zip, file.GetSize());
    if (auto arena = getLiteRtHint<IntegerAttr>(module, kArenaHint))
      emitRemark(module.getLoc()) << llvm::formatv(
          "in TFLite Micro, the model takes {0:f1} kB of flash, and should "
          "need an arena of about {1} kB",
          file.GetSize() / 1e3, llvm::divideCeil(arena.getInt(), 1000));
    return Error::success();
  }

private:
  /// Stores equal buffers once. `bytes` must outlive the writer.
  uint32_t addBuffer(StringRef bytes) {
    constexpr size_t kAlignment = 16;
    auto [entry, isNew] = bufferOf.try_emplace(bytes, buffers.size());
    if (!isNew)
      return entry->second;
    Table buffer(file);
    if (!bytes.empty()) {
      file.ForceVectorAlignment(bytes.size(), 1, kAlignment);
      buffer.addVector(kBufferData, llvm::arrayRefFromStringRef(bytes));
    }
    buffers.push_back(buffer.finish());
    return entry->second;
  }

  Offset addEntry(StringRef name, uint32_t index) {
    return Table(file)
        .addText(kEntryName, name)
        .add(kEntryIndex, index)
        .finish();
  }

  /// Adds the elements of `constant` as the file stores them, and sets their
  /// type.
  Expected<uint32_t> addElements(Value constant, int8_t &type) {
    constexpr size_t kRoomForTables = 64 << 20;
    Tensor stored = getConstant(constant);
    if (getLiteRtHint(constant.getDefiningOp(), kWideHint))
      stored = stored.convertTo(ElementType::I64);
    type = encodeType(stored.getElementType());
    if (isQuantized(constant.getType()) &&
        getQuantParams(constant.getType()).type.bits == 4) {
      type = kInt4Type;
      std::vector<uint8_t> pairs(llvm::divideCeil(stored.getNumElements(), 2));
      for (auto [index, value] : llvm::enumerate(stored.getBytes()))
        pairs[index / 2] |= (value & 15) << index % 2 * 4;
      stored = Tensor::vectorOf<uint8_t>(pairs);
    }
    if (file.GetSize() + stored.getBytes().size() + kRoomForTables >
        FLATBUFFERS_MAX_BUFFER_SIZE)
      return makeError(
          "the file would take over 2 GB; quantize the model, or cut it");
    ArrayRef<char> bytes = held.emplace_back(stored).getBytes();
    return addBuffer({bytes.data(), bytes.size()});
  }

  Offset addParams(const QuantParams &params) {
    return Table(file)
        .addVector<float>(kParamsScales, params.scales)
        .addVector<int64_t>(kParamsZeroPoints,
                            llvm::to_vector_of<int64_t>(params.zeroPoints))
        .add(kParamsAxis,
             static_cast<int32_t>(params.granularity.axis.value_or(0)))
        .finish();
  }

  /// Returns the code of the type of `value`, followed by its shape.
  static Expected<Shape> describe(Value value) {
    if (isHeld(value.getType())) {
      Shape described{encodeType(getStorageType(value.getType()))};
      llvm::append_range(described, getTensorType(value).getShape());
      return described;
    }
    auto result = dyn_cast<OpResult>(value);
    auto all = result
                   ? getLiteRtHint<ArrayAttr>(result.getOwner(), kResultsHint)
                   : nullptr;
    auto own = all && result.getResultNumber() < all.size()
                   ? dyn_cast<DenseI64ArrayAttr>(all[result.getResultNumber()])
                   : nullptr;
    if (!own || own.empty())
      return makeError("a .tflite file has no tensor of type {0}",
                       value.getType());
    return Shape(own.asArrayRef());
  }

  /// `name` is empty unless the tensor is a port.
  Expected<int32_t> addTensor(Value value, StringRef name = "",
                              bool isState = false) {
    if (auto found = tensorOf.find(value); found != tensorOf.end() && !isState)
      return found->second;
    QO_ASSIGN(Shape described, describe(value));
    auto type = static_cast<int8_t>(described.front());
    ShapeRef shape = ShapeRef(described).drop_front();
    auto listExtents = [&](int32_t open) {
      return llvm::map_to_vector(shape, [&](int64_t extent) {
        return isDynamic(extent) ? open : static_cast<int32_t>(extent);
      });
    };
    Table tensor(file);
    if (isState) {
      tensor.add<uint8_t>(kTensorIsVariable, 1);
    } else if (isConstant(value)) {
      QO_ASSIGN(uint32_t buffer, addElements(value, type));
      tensor.add(kTensorBuffer, buffer);
    }
    // Vela tells tensors apart by their names.
    std::string own = getTensorName(value);
    names.reserve(name);
    tensor.addText(kTensorName, name.empty()
                                    ? names.claim(own.empty() ? "_" : own)
                                    : name.str());
    if (isQuantized(value.getType()))
      tensor.addChild(kTensorParams,
                      addParams(getQuantParams(value.getType())));
    if (!isStatic(shape))
      tensor.addVector<int32_t>(kTensorOpenShape, listExtents(-1));
    tensors.push_back(tensor.addVector<int32_t>(kTensorShape, listExtents(1))
                          .add(kTensorType, type)
                          .add<uint8_t>(kTensorHasRank, 1)
                          .finish());
    auto index = static_cast<int32_t>(tensors.size() - 1);
    if (!isState)
      tensorOf[value] = index;
    return index;
  }

  Offset addOptions(const OpSchema &schema, DictionaryAttr parameters) {
    Table options(file);
    for (const Field &field : schema.fields) {
      Attribute value = parameters.get(field.name);
      if (auto graph = dyn_cast_or_null<StringAttr>(value))
        options.add(field.place, graphOf.lookup(graph));
      else if (auto real = dyn_cast_or_null<FloatAttr>(value))
        options.add(field.place, static_cast<float>(real.getValueAsDouble()));
      else if (auto ints = dyn_cast_or_null<DenseI64ArrayAttr>(value);
               ints && !ints.empty())
        options.addVector<int32_t>(
            field.place, llvm::to_vector_of<int32_t>(ints.asArrayRef()));
      else if (auto reals = dyn_cast_or_null<DenseF32ArrayAttr>(value))
        options.addVector(field.place, reals.asArrayRef());
      auto number = dyn_cast_or_null<IntegerAttr>(value);
      if (number && field.kind == Field::Kind::Byte)
        options.add(field.place, static_cast<int8_t>(number.getInt()),
                    static_cast<int8_t>(field.absent));
      else if (number && field.kind == Field::Kind::Long)
        options.add(field.place, number.getInt());
      else if (number)
        options.add(field.place, static_cast<int32_t>(number.getInt()),
                    field.absent);
    }
    return options.finish();
  }

  /// `schema` is null for a custom op.
  uint32_t addCode(CompositeOp op, const OpSchema *schema) {
    int32_t code = schema ? schema->code : kCustomCode;
    auto [entry, isNew] = codeOf.try_emplace(
        {code, op.getOpType(), op.getVersion()}, codes.size());
    if (!isNew)
      return entry->second;
    Table table(file);
    if (!schema)
      table.addText(kCodeCustom, op.getOpType());
    codes.push_back(
        table.add(kCodeLong, code)
            .add(kCodeVersion, static_cast<int32_t>(op.getVersion()), 1)
            .add(kCodeShort,
                 static_cast<int8_t>(std::min(code, kLongestShortCode)))
            .finish());
    return entry->second;
  }

  Expected<Offset> addOp(Operation *node) {
    auto op = dyn_cast<CompositeOp>(node);
    const OpSchema *schema = op && op.getDomain() == kLiteRtDomain
                                 ? findOp(op.getOpType())
                                 : nullptr;
    if (!schema && !(op && op.getDomain() == kLiteRtCustomDomain))
      return makeError("{0} is no op of LiteRT; run --convert-net-to-litert",
                       describeNode(node));
    std::vector<int32_t> inputs, outputs;
    auto states = getLiteRtHint<DenseI64ArrayAttr>(op, kStatesHint);
    for (auto [index, operand] : llvm::enumerate(op.getOperands())) {
      bool isState = states && llvm::is_contained(states.asArrayRef(),
                                                  static_cast<int64_t>(index));
      QO_ASSIGN(inputs.emplace_back(), addTensor(operand, "", isState));
    }
    for (int64_t position : op.getAbsentInputs().value_or(ShapeRef()))
      inputs.insert(inputs.begin() + position, -1);
    for (Value result : op.getResults()) {
      QO_ASSIGN(outputs.emplace_back(), addTensor(result));
    }
    Table table(file);
    DictionaryAttr parameters = op.getParametersAttr()
                                    ? op.getParametersAttr()
                                    : DictionaryAttr::get(op.getContext());
    if (schema && schema->optionsKind != 0)
      table.addChild(kOpOptions, addOptions(*schema, parameters))
          .add(kOpOptionsKind, schema->optionsKind);
    else if (auto bytes = parameters.getAs<StringAttr>(kCustomOptions))
      table.addVector(kOpCustomOptions,
                      llvm::arrayRefFromStringRef(bytes.getValue()));
    return table.add(kOpCode, addCode(op, schema))
        .addVector<int32_t>(kOpInputs, inputs)
        .addVector<int32_t>(kOpOutputs, outputs)
        .finish();
  }

  static std::vector<std::string> getInputNames(func::FuncOp function) {
    std::vector<std::string> inputs;
    for (const InputSpec &input : getInputSpecs(function))
      inputs.push_back(input.name);
    return inputs;
  }

  Expected<Offset> addGraph(func::FuncOp function) {
    tensors.clear();
    names = {};
    auto addPort = [&](Value value, StringRef name, DictionaryAttr attrs) {
      auto tensor = getLiteRtHint<StringAttr>(attrs, kTensorHint);
      return addTensor(value, tensor ? tensor.getValue() : name);
    };
    std::vector<int32_t> inputs, outputs;
    for (auto [index, name] : llvm::enumerate(getInputNames(function))) {
      QO_ASSIGN(inputs.emplace_back(),
                addPort(function.getArgument(index), name,
                        function.getArgAttrDict(index)));
    }
    for (auto [index, name] : llvm::enumerate(getOutputNames(function))) {
      QO_ASSIGN(outputs.emplace_back(),
                addPort(function.front().getTerminator()->getOperand(index),
                        name, function.getResultAttrDict(index)));
    }
    std::vector<Offset> ops;
    for (Operation &op : function.front().without_terminator())
      if (!op.hasTrait<OpTrait::ConstantLike>()) {
        QO_ASSIGN(ops.emplace_back(), addOp(&op));
      }
    return Table(file)
        .addVector<Offset>(kGraphTensors, tensors)
        .addVector<int32_t>(kGraphInputs, inputs)
        .addVector<int32_t>(kGraphOutputs, outputs)
        .addVector<Offset>(kGraphOps, ops)
        .addText(kGraphName, function.getName())
        .finish();
  }

  Offset addSignature(func::FuncOp function) {
    auto addPorts = [&](ArrayRef<std::string> names, ValueRange values) {
      std::vector<Offset> entries;
      for (auto [name, value] : llvm::zip_equal(names, values))
        entries.push_back(addEntry(name, tensorOf.lookup(value)));
      return entries;
    };
    return Table(file)
        .addVector<Offset>(kSignatureInputs, addPorts(getInputNames(function),
                                                      function.getArguments()))
        .addVector<Offset>(
            kSignatureOutputs,
            addPorts(getOutputNames(function),
                     function.front().getTerminator()->getOperands()))
        .addText(kSignatureKey, function.getName())
        .add(kSignatureGraph, graphOf.lookup(function.getName()))
        .finish();
  }

  ModuleOp module;
  flatbuffers::FlatBufferBuilder file;
  std::vector<Offset> buffers, codes;
  /// `tensors` and `names` belong to the subgraph that is being written.
  std::vector<Offset> tensors;
  NameUniquer names;

  std::vector<Tensor> held;
  DenseMap<StringRef, uint32_t> bufferOf, graphOf;
  DenseMap<Value, int32_t> tensorOf;
  std::map<std::tuple<int32_t, StringRef, uint64_t>, uint32_t> codeOf;
};

} // namespace

Error quantopt::exportLiteRt(ModuleOp module, raw_ostream &os) {
  return ModelWriter(module).write(os);
}
