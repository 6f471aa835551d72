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
  /// The first `minInputs` inputs must be present, and the rest are optional.
  size_t minInputs = 0;
  size_t maxInputs = 0;
  std::function<Expected<Value>(NodeReader &)> import;
  /// Whether the ops become the body of a composite, so that the node is
  /// written back as it came.
  bool isComposite = false;
  /// For a composite, this is the index of the input with weights to quantize.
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

/// Holds the state that all nodes of one imported model share.
struct ImportContext {
  mlir::OpBuilder builder;
  mlir::Location loc;
  StringRef modelPath;
  int64_t opset = 0;
  ImporterTable importers;
  ImportOptions options;
  /// This holds the opset of each domain.
  llvm::StringMap<int64_t> versions;
  /// This is the innermost graph that is being imported.
  GraphImporter *scope = nullptr;
  /// These tensors of bytes stand for ONNX's four-bit integers.
  llvm::DenseSet<Value> fourBitValues;
  /// This maps each input of a composite's body to the operand that it stands
  /// for.
  llvm::DenseMap<Value, Value> outerValues = llvm::DenseMap<Value, Value>();

  /// Whether the importer knows every form that `node` may take. That holds
  /// only for ONNX's own ops, up to `kNewestOpset`.
  bool knowsAllForms(const NodeProto &node) const;

  Expected<Value> importTensor(TensorProto &proto, StringRef name);
};

/// Reads one ONNX node and builds its ops. It notes which attributes were read,
/// so that none is ever ignored by accident.
class NodeReader {
public:
  NodeReader(ImportContext &context, NodeProto &node, std::string name,
             SmallVector<Value> inputs)
      : context(context), builder(context.builder), node(node),
        name(std::move(name)), inputs(std::move(inputs)) {}

  StringRef getName() const { return name; }
  int64_t getOpset() const { return context.opset; }
  StringRef getOpType() const { return node.op_type(); }
  bool wantsOutput(int index) const {
    return index < node.output_size() && !node.output(index).empty();
  }
  StringRef getOutputName(int index) const { return node.output(index); }
  size_t getNumOutputs() const { return node.output_size(); }
  mlir::Location getLoc() const { return context.loc; }

  ArrayRef<Value> getInputs() const { return inputs; }
  /// Returns null if an optional input is absent.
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

  /// Returns null if the attribute is absent. If it has another type than
  /// `type`, `checkAttributes` fails later.
  AttributeProto *
  find(StringRef attribute,
       AttributeProto::AttributeType type = AttributeProto::UNDEFINED);
  std::optional<float> findFloat(StringRef attribute);
  std::optional<ArrayRef<float>> findFloats(StringRef attribute);
  void ignore(StringRef attribute) { find(attribute); }
  /// Makes `checkAttributes` fail as `Unsupported` if the attribute has any
  /// other value.
  void require(StringRef attribute, int64_t only);
  /// Makes `checkAttributes` fail as `Unsupported` if an input in
  /// `[first, end)` is present.
  void requireAbsent(size_t first, size_t end);
  int64_t getInt(StringRef attribute, int64_t fallback);
  float getFloat(StringRef attribute, float fallback);
  StringRef getString(StringRef attribute, StringRef fallback);
  /// The default is the first of `choices`. A text that is not among them makes
  /// `checkAttributes` fail.
  StringRef getChoice(StringRef attribute, ArrayRef<StringRef> choices);
  /// Returns the attribute `axis`, counted from the front of input 0.
  int64_t getAxis(int64_t fallback);
  /// Returns an empty list if the attribute is absent.
  Shape getInts(StringRef attribute);
  /// Reads a list that older opsets hold in an attribute and newer ones in a
  /// constant input. The list is empty if both are absent.
  Expected<Shape> getIntsFromEither(StringRef attribute, size_t index);
  Expected<Value> getTensor(AttributeProto &attribute);
  /// Fails if an attribute was malformed or was never read.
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
  /// Works like `create`, for the other ops that a node expands to.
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

  /// Returns a new node of this domain, with all of this node's attributes
  /// except `own`.
  NodeProto handOn(StringRef opType, ArrayRef<StringRef> own);
  /// Imports `inner` as a part of this node. This names the inputs and outputs
  /// of `inner` itself.
  Expected<SmallVector<Value>> createInner(NodeProto inner,
                                           const llvm::Twine &innerName,
                                           ArrayRef<Value> operands,
                                           int numOutputs);

  Value createConstant(const Tensor &tensor);
  Value createInts(ShapeRef values);
  /// Creates a scalar with the element type of `like`.
  Value createScalar(double value, Value like);

  /// An importer returns the node's first output, and leaves the others here.
  SmallVector<Value> moreOutputs;
  /// Returns the first of `outputs`, and puts the others into `moreOutputs`.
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

// Importers in several files share the following functions.
Expected<Attributes> readConv(NodeReader &node, size_t weightsIndex = 1);
Expected<Value> createSwish(NodeReader &node, float alpha);
Expected<Value> importCropAndResize(NodeReader &node);
Expected<Value> importGemm(NodeReader &node);
Expected<Value> importLayerNorm(NodeReader &node);

/// Reads `strides`, `dilations`, `pads` and `auto_pad`, leaving out defaults.
Expected<Attributes> readWindow(NodeReader &node);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_NODEREADER_H
