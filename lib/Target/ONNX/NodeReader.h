//===- NodeReader.h - What the importer of one op works with --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_NODEREADER_H
#define QUANTOPT_LIB_TARGET_ONNX_NODEREADER_H

#include "Tensors.h"
#include "mlir/IR/Builders.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Target/ONNX/ONNX.h"
#include "llvm/ADT/StringSet.h"

namespace quantopt::onnx {

using mlir::NamedAttribute;
using mlir::Value;
using Attributes = SmallVector<NamedAttribute, 4>;

class GraphImporter;
class NodeReader;

struct OpImporter {
  /// The inputs that must be present, and all that may be.
  size_t minInputs = 0;
  size_t maxInputs = 0;
  std::function<Expected<Value>(NodeReader &)> import;
  /// Whether the ops become the body of a composite, so that the node is
  /// written back as it came.
  bool isComposite = false;
  /// For a composite, the input that holds weights to quantize.
  std::optional<size_t> weights;
};

inline OpImporter asComposite(OpImporter importer,
                              std::optional<size_t> weights = std::nullopt) {
  importer.isComposite = true;
  importer.weights = weights;
  return importer;
}

inline constexpr size_t kVariadic = std::numeric_limits<size_t>::max();

using ImporterTable = llvm::StringMap<OpImporter>;

/// What lasts while one model is imported.
struct ImportContext {
  mlir::OpBuilder builder;
  mlir::Location loc;
  StringRef modelPath;
  int64_t opset = 0;
  ImporterTable importers;
  ImportOptions options;
  /// The opset of each other domain.
  llvm::StringMap<int64_t> versions;
  /// The innermost graph.
  GraphImporter *scope = nullptr;
  /// Bytes that stand for ONNX's four-bit integers.
  llvm::DenseSet<Value> fourBitValues;
  /// The operand that each argument of a composite's body stands for.
  llvm::DenseMap<Value, Value> outerValues = llvm::DenseMap<Value, Value>();

  /// Whether we know every form that `node` may take. That holds only for
  /// ONNX's own ops, up to the newest opset that we know.
  bool knowsAllForms(const NodeProto &node) const;

  Expected<Value> importTensor(TensorProto &proto, mlir::Location loc,
                               StringRef name);
};

/// Reads one ONNX node and builds its ops. It notes which attributes were read,
/// so that none is ever ignored by accident.
class NodeReader {
public:
  NodeReader(ImportContext &context, NodeProto &node, std::string name,
             mlir::Location loc, SmallVector<Value> inputs)
      : context(context), builder(context.builder), node(node),
        name(std::move(name)), loc(loc), inputs(std::move(inputs)) {}

  StringRef getName() const { return name; }
  int64_t getOpset() const { return context.opset; }
  StringRef getOpType() const { return node.op_type(); }
  bool wantsOutput(int index) const {
    return index < node.output_size() && !node.output(index).empty();
  }
  StringRef getOutputName(int index) const { return node.output(index); }
  size_t getNumOutputs() const { return node.output_size(); }
  mlir::Location getLoc() const { return loc; }

  ArrayRef<Value> getInputs() const { return inputs; }
  /// Null if an optional input is absent.
  Value getInput(size_t index) const {
    return index < inputs.size() ? inputs[index] : Value();
  }
  bool hasElements(size_t index) const {
    return getInput(index) &&
           getNumElements(net::getTensorType(getInput(index)).getShape()) != 0;
  }
  /// Whether the bytes of an input stand for four-bit integers.
  bool holdsFourBits(size_t index) const;
  Expected<Tensor> getConstantInput(size_t index, StringRef what) const;

  /// Null if absent. One of another type fails `checkAttributes`.
  AttributeProto *
  find(StringRef attribute,
       AttributeProto::AttributeType type = AttributeProto::UNDEFINED);
  std::optional<float> findFloat(StringRef attribute);
  std::optional<ArrayRef<float>> findFloats(StringRef attribute);
  void ignore(StringRef attribute) { find(attribute); }
  /// Any other value fails `checkAttributes`, as unsupported.
  void require(StringRef attribute, int64_t only);
  /// The same for the inputs from `first` to before `end`.
  void requireAbsent(size_t first, size_t end);
  int64_t getInt(StringRef attribute, int64_t fallback);
  float getFloat(StringRef attribute, float fallback);
  StringRef getString(StringRef attribute, StringRef fallback);
  /// The first of `choices` if absent. Any other text fails `checkAttributes`.
  StringRef getChoice(StringRef attribute, ArrayRef<StringRef> choices);
  /// Attribute `axis` of input 0, counted from the front.
  int64_t getAxis(int64_t fallback);
  /// Empty if absent.
  Shape getInts(StringRef attribute);
  /// Reads a list that older opsets hold in an attribute and newer ones in a
  /// constant input. Empty if absent.
  Expected<Shape> getIntsFromEither(StringRef attribute, size_t index);
  Expected<Value> getTensor(AttributeProto &attribute);
  /// Fails if one was malformed, or was not read.
  Error checkAttributes() const;

  NamedAttribute makeInt(StringRef key, int64_t value);
  NamedAttribute makeInts(StringRef key, ShapeRef values);
  NamedAttribute makeFloat(StringRef key, float value);
  NamedAttribute makeUnit(StringRef key);
  void addFlag(Attributes &attributes, StringRef key, bool isSet);
  /// Adds a list, unless each entry is the default.
  void addUnlessAll(Attributes &attributes, StringRef key, ShapeRef values,
                    int64_t fallback);
  template <typename Enum>
  NamedAttribute makeEnum(StringRef key, Enum value) {
    return {key, builder.getI32IntegerAttr(static_cast<int32_t>(value))};
  }

  /// Creates the op that takes the node's name, and infers its shape. Its
  /// element type is that of operand 0 unless given. Null operands are dropped.
  Expected<Value> create(StringRef opName, ArrayRef<Value> operands,
                         ArrayRef<NamedAttribute> attributes = {},
                         mlir::Type elementType = {});
  template <typename Op>
  Expected<Value> create(ArrayRef<Value> operands,
                         ArrayRef<NamedAttribute> attributes = {},
                         mlir::Type elementType = {}) {
    return create(Op::getOperationName(), operands, attributes, elementType);
  }
  /// As `create`, for the other ops that a node expands to.
  Expected<Value> createHelper(StringRef opName, ArrayRef<Value> operands,
                               ArrayRef<NamedAttribute> attributes = {},
                               mlir::Type elementType = {});
  template <typename Op>
  Expected<Value> createHelper(ArrayRef<Value> operands,
                               ArrayRef<NamedAttribute> attributes = {},
                               mlir::Type elementType = {}) {
    return createHelper(Op::getOperationName(), operands, attributes,
                        elementType);
  }

  /// Leaves the node, which has one output, to another importer.
  Expected<Value> importAs(const OpImporter &importer);

  /// A node of this domain that takes over all attributes but `own`.
  NodeProto handOn(StringRef opType, ArrayRef<StringRef> own);
  /// Imports `inner` as a part of this node. It needs no inputs or outputs.
  Expected<SmallVector<Value>> createInner(NodeProto inner,
                                           const llvm::Twine &innerName,
                                           ArrayRef<Value> operands,
                                           int numOutputs);

  Value createConstant(const Tensor &tensor);
  Value createInts(ShapeRef values);
  /// A scalar with the element type of `like`.
  Value createScalar(double value, Value like);

  /// For a node with several outputs: those after the one that is returned.
  SmallVector<Value> moreOutputs;
  /// Keeps all but the first of `outputs` there, and returns the first.
  Value takeOutputs(mlir::ValueRange outputs);
  ImportContext &context;
  mlir::OpBuilder &builder;

private:
  Expected<Value> createNamed(const llvm::Twine &nodeName, StringRef opName,
                              ArrayRef<Value> operands,
                              ArrayRef<NamedAttribute> attributes,
                              mlir::Type elementType);

  NodeProto &node;
  std::string name;
  mlir::Location loc;
  SmallVector<Value> inputs;
  llvm::StringSet<> readAttributes;
  std::string complaint;
  std::string lack;
};

inline int64_t getRank(Value value) {
  return net::getTensorType(value).getRank();
}

/// Makes a negative axis count from the end. The op checks the range.
inline int64_t wrapAxis(int64_t axis, int64_t rank) {
  return axis < 0 && axis >= -rank ? axis + rank : axis;
}
Shape wrapAxes(ShapeRef axes, int64_t rank);

void addAttentionImporters(ImporterTable &table);
void addControlImporters(ImporterTable &table);
void addEinsumImporter(ImporterTable &table);
void addElementwiseImporters(ImporterTable &table);
void addFusedAttentionImporters(ImporterTable &table);
void addFusedImporters(ImporterTable &table);
void addGroupQueryImporters(ImporterTable &table);
void addIndexImporters(ImporterTable &table);
void addIntegerImporters(ImporterTable &table);
void addLinearImporters(ImporterTable &table);
void addNormImporters(ImporterTable &table);
void addQuantizedImporters(ImporterTable &table);
void addRecurrentImporters(ImporterTable &table);
void addReduceImporters(ImporterTable &table);
void addShapeImporters(ImporterTable &table);
void addSignalImporters(ImporterTable &table);
void addSpatialImporters(ImporterTable &table);

/// Builds the ops of a node whose inputs all have known types. Returns a value
/// for each output, which is null where the importer has none.
///
/// A form that the importer does not model fails as `Unsupported`, and so is
/// passed through. A failure is an error only if the node is invalid, which we
/// can tell only where we know all forms of the op.
Expected<SmallVector<Value>>
importKnown(ImportContext &context, const OpImporter &importer, NodeProto &node,
            const std::string &name, ArrayRef<Value> inputs);

// What several files share.
Expected<Attributes> readConv(NodeReader &node, size_t weightsIndex = 1);
Expected<Value> createSwish(NodeReader &node, float alpha);
Expected<Value> importCropAndResize(NodeReader &node);
Expected<Value> importGemm(NodeReader &node);
Expected<Value> importLayerNorm(NodeReader &node);

/// Reads `strides`, `dilations`, `pads` and `auto_pad`, leaving out defaults.
Expected<Attributes> readWindow(NodeReader &node);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_NODEREADER_H
