//===- Export.cpp - Writes TOSA's flatbuffer ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Target/TOSA/TosaFile.h"

#include "Schema.h"
#include "mlir/IR/Matchers.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Ports.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::tosa_file;

using Offset = flatbuffers::Offset<void>;

static Expected<DenseElementsAttr> getElements(ElementsAttr value) {
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    return dense;
  QO_ASSIGN(Tensor tensor, readElementsAttr(value));
  return tensor.getElementType() == ElementType::Bool
             ? DenseElementsAttr::get(value.getShapedType(),
                                      ArrayRef<bool>(tensor.getValues<bool>()))
             : DenseElementsAttr::getFromRawBuffer(value.getShapedType(),
                                                   tensor.getBytes());
}

namespace {

/// Collects the fields of a table, since FlatBuffers needs a table's children
/// to be written before the table starts.
class TableWriter {
public:
  explicit TableWriter(flatbuffers::FlatBufferBuilder &file) : file(file) {}

  template <typename T>
  TableWriter &set(flatbuffers::voffset_t field, T number) {
    fields.emplace_back(
        [=, this] { file.TrackField(field, file.PushElement(number)); });
    return *this;
  }
  template <typename T>
  TableWriter &set(flatbuffers::voffset_t field, flatbuffers::Offset<T> child) {
    fields.emplace_back([=, this] { file.AddOffset(field, child); });
    return *this;
  }
  TableWriter &setText(flatbuffers::voffset_t field, StringRef text) {
    return set(field, file.CreateSharedString(text.data(), text.size()));
  }
  TableWriter &setInts(flatbuffers::voffset_t field, ShapeRef values) {
    return set(field, file.CreateVector(
                          std::vector<int32_t>(values.begin(), values.end())));
  }
  TableWriter &setData(flatbuffers::voffset_t field,
                       DenseElementsAttr elements) {
    constexpr size_t kAlignment = 8;
    std::vector<uint8_t> bytes = packElements(elements);
    file.ForceVectorAlignment(bytes.size(), 1, kAlignment);
    return set(field, file.CreateVector(bytes));
  }

  Offset finish() {
    flatbuffers::uoffset_t start = file.StartTable();
    for (const std::function<void()> &write : fields)
      write();
    return file.EndTable(start);
  }

private:
  flatbuffers::FlatBufferBuilder &file;
  SmallVector<std::function<void()>> fields;
};

class FileWriter {
public:
  explicit FileWriter(func::FuncOp network) : network(network) {}

  Error write(raw_ostream &os) {
    std::vector<std::string> inputs;
    for (const InputSpec &input : getInputSpecs(network))
      inputs.push_back(uniquer.claim(input.name));
    std::vector<std::string> outputs = getOutputNames(network);
    OperandRange results = network.front().getTerminator()->getOperands();
    for (auto [input, name] : llvm::zip_equal(network.getArguments(), inputs)) {
      QO_TRY(inContext("input '" + name + "'",
                       declare(names[input] = name, input)));
    }
    for (auto [result, name] : llvm::zip_equal(results, outputs))
      names.try_emplace(result, name = uniquer.claim(name));
    for (Operation &op : network.front().without_terminator())
      QO_TRY(atNode(&op, writeOp(&op)));
    // A tensor has only one name, so an output that needs another gets an
    // identity.
    for (auto [result, name] : llvm::zip_equal(results, outputs))
      if (names.at(result) != name) {
        QO_TRY(declare(name, result));
        addOp(getOpCode("tosa.identity"), table().finish(), names.at(result),
              name, UnknownLoc::get(network.getContext()));
      }

    Offset block = table()
                       .setText(kName, "main")
                       .set(kBlockOps, file.CreateVector(ops))
                       .set(kBlockTensors, file.CreateVector(tensors))
                       .set(kBlockInputs, createNames(inputs))
                       .set(kBlockOutputs, createNames(outputs))
                       .set(kBlockShapes, file.CreateVector(shapes))
                       .finish();
    Offset region = table()
                        .setText(kName, "main")
                        .set(kRegionBlocks, file.CreateVector(&block, 1))
                        .finish();
    Offset version = table()
                         .set<int32_t>(kMajor, 1)
                         .set<int32_t>(kMinor, 0)
                         .set<int32_t>(kPatch, 0)
                         .set<uint8_t>(kDraft, 0)
                         .finish();
    file.Finish(table()
                    .set(kGraphVersion, version)
                    .set(kGraphRegions, file.CreateVector(&region, 1))
                    .finish(),
                kIdentifier);
    os.write(reinterpret_cast<const char *>(file.GetBufferPointer()),
             file.GetSize());
    return Error::success();
  }

private:
  TableWriter table() { return TableWriter(file); }

  Offset createNames(ArrayRef<std::string> list) {
    std::vector<Offset> texts;
    for (const std::string &name : list)
      texts.push_back(file.CreateSharedString(name).Union());
    return file.CreateVector(texts).Union();
  }

  Error declare(StringRef name, Value value, DenseElementsAttr data = {}) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (!type && data) {
      shapes.push_back(table()
                           .setText(kName, name)
                           .set<uint32_t>(kShapeRank, data.getNumElements())
                           .setData(kShapeData, data)
                           .finish());
      return Error::success();
    }
    if (!type || !type.hasStaticShape() || !encodeType(type.getElementType()) ||
        llvm::any_of(type.getShape(),
                     [](int64_t each) { return each > INT32_MAX; }))
      return makeError("a .tosa file cannot hold {0}; write .mlir instead",
                       value.getType());
    TableWriter tensor = table();
    tensor.setText(kName, name)
        .setInts(kTensorShape, type.getShape())
        .set(kTensorType, encodeType(type.getElementType()));
    if (data) {
      // The margin leaves room for the tables.
      constexpr int64_t kMaxSize = int64_t(15) << 27;
      if (file.GetSize() +
              type.getNumElements() * type.getElementTypeBitWidth() / 8 >
          kMaxSize)
        return makeError("a .tosa file holds at most 2 GB; write .mlirbc");
      tensor.setData(kTensorData, data);
    }
    tensors.push_back(tensor.finish());
    return Error::success();
  }

  Offset createAttributes(Operation *op, uint32_t code) {
    TableWriter fields = table();
    for (auto [index, name] : llvm::enumerate(getAttributeNames(code))) {
      Attribute value = op->getAttr(name);
      switch (getFieldKind(name)) {
      case FieldKind::Flag:
        fields.set<uint8_t>(slot(index),
                            value && cast<BoolAttr>(value).getValue());
        break;
      case FieldKind::Axis:
        fields.set(slot(index),
                   static_cast<int32_t>(cast<IntegerAttr>(value).getInt()));
        break;
      case FieldKind::Ints:
        if (auto narrow = dyn_cast<DenseI32ArrayAttr>(value))
          fields.setInts(slot(index),
                         llvm::to_vector_of<int64_t>(narrow.asArrayRef()));
        else
          fields.setInts(slot(index), cast<DenseI64ArrayAttr>(value));
        break;
      case FieldKind::Bytes:
        fields.setData(
            slot(index),
            DenseElementsAttr::get(
                RankedTensorType::get({}, cast<TypedAttr>(value).getType()),
                value));
        break;
      case FieldKind::Type:
        fields.set(slot(index), encodeType(cast<TypeAttr>(value).getValue()));
        break;
      case FieldKind::Mode:
        fields.set(slot(index), encodeMode(value));
        break;
      }
    }
    return fields.finish();
  }

  /// Returns the text of an op's location. It holds the node's name, for other
  /// tools' messages. The first op's location also holds the attributes of the
  /// ports, since the format has no other place for them.
  std::string describe(Location loc) {
    Builder builder(network.getContext());
    auto name = loc->findInstanceOf<NameLoc>();
    loc =
        name ? Location(NameLoc::get(name.getName())) : builder.getUnknownLoc();
    NamedAttrList ports;
    if (ArrayAttr attrs = network.getAllArgAttrs(); attrs && ops.empty())
      ports.set(kInputsKey, attrs);
    if (ArrayAttr attrs = network.getAllResultAttrs(); attrs && ops.empty())
      ports.set(kOutputsKey, attrs);
    if (!ports.empty())
      loc = builder.getFusedLoc(loc, ports.getDictionary(builder.getContext()));
    return llvm::formatv("{0}", loc);
  }

  void addOp(uint32_t code, Offset attributes, ArrayRef<std::string> inputs,
             ArrayRef<std::string> outputs, Location loc) {
    ops.push_back(
        table()
            .set(kOpCode, code)
            .set<uint8_t>(kOpAttributeKind, code)
            .set(kOpAttributes, attributes)
            .set(kOpInputs, createNames(inputs))
            .set(kOpOutputs, createNames(outputs))
            .set(kOpLocation, table().setText(kName, describe(loc)).finish())
            .finish());
  }

  Error writeOp(Operation *op) {
    uint32_t code = getOpCode(op->getName().getStringRef());
    DenseElementsAttr data;
    if (ElementsAttr value; matchPattern(op, m_Constant(&value))) {
      QO_ASSIGN(data, getElements(value));
      code = code ? code : getOpCode("tosa.const");
    }
    if (!code)
      return makeError("we write no such op to a .tosa file; cut it off with "
                       "'inputs' or 'outputs', or write .mlir");
    auto label = op->getLoc()->findInstanceOf<NameLoc>();
    for (Value result : op->getResults()) {
      if (!names.contains(result))
        names[result] = uniquer.claim(label ? label.getName().getValue()
                                            : op->getName().stripDialect());
      QO_TRY(declare(names.at(result), result, data));
    }
    auto getNames = [&](ValueRange values) {
      return llvm::map_to_vector(values,
                                 [&](Value each) { return names.at(each); });
    };
    addOp(code, createAttributes(op, code), getNames(op->getOperands()),
          getNames(op->getResults()), op->getLoc());
    return Error::success();
  }

  func::FuncOp network;
  flatbuffers::FlatBufferBuilder file;
  std::vector<Offset> ops, tensors, shapes;
  NameUniquer uniquer;
  DenseMap<Value, std::string> names;
};

} // namespace

static void reportPorts(func::FuncOp network) {
  std::string lines;
  auto add = [&](StringRef name, Type type, DictionaryAttr attrs) {
    // `findNetwork` has checked the parameters of the ports.
    if (std::optional<QuantParams> params =
            cantFail(getPortParams(type, attrs)))
      lines += llvm::formatv("\n  '{0}': scale {1:$[, ]@[e8]}, zero point {2}",
                             name, llvm::iterator_range(params->scales),
                             params->zeroPoints.front());
  };
  for (auto [index, input] : llvm::enumerate(getInputSpecs(network)))
    add(input.name, network.getArgumentTypes()[index],
        network.getArgAttrDict(index));
  for (auto [index, name] : llvm::enumerate(getOutputNames(network)))
    add(name, network.getResultTypes()[index],
        network.getResultAttrDict(index));
  if (!lines.empty())
    emitRemark(network.getLoc()) << "an integer q of an input or output stands "
                                    "for (q - zero point) * scale:"
                                 << lines;
}

Error quantopt::exportTosa(ModuleOp module, raw_ostream &os) {
  QO_ASSIGN(func::FuncOp network, findNetwork(module));
  QO_TRY(FileWriter(network).write(os));
  if (listFunctions(module).size() > 1)
    emitRemark(network.getLoc()) << "a .tosa file holds one function, so only '"
                                 << network.getName() << "' is written";
  reportPorts(network);
  return Error::success();
}
