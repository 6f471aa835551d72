//===- UpgradeNodes.cpp - Respells nodes for later opsets -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NodeWriter.h"
#include "Opsets.h"

using namespace quantopt;
using namespace quantopt::onnx;

namespace {

/// An attribute that is an input from `opset` on.
struct Move {
  StringRef opType;
  int64_t opset;
  StringRef attribute;
  int input;
};

} // namespace

/// "Reduce" stands for all reductions.
static constexpr Move kMoves[] = {
    {"Clip", 11, "min", 1},       {"Clip", 11, "max", 2},
    {"DFT", 20, "axis", 2},       {"Dropout", 12, "ratio", 1},
    {"Pad", 11, "pads", 1},       {"Pad", 11, "value", 2},
    {"Reduce", 18, "axes", 1},    {"ReduceSum", 13, "axes", 1},
    {"Slice", 10, "starts", 1},   {"Slice", 10, "ends", 2},
    {"Slice", 10, "axes", 3},     {"Split", 13, "split", 1},
    {"Squeeze", 13, "axes", 1},   {"TopK", 10, "k", 1},
    {"Unsqueeze", 13, "axes", 1}, {"Upsample", 9, "scales", 1},
};

namespace {

class Upgrader {
public:
  Upgrader(NodeProto &node, int64_t from, int64_t to,
           const UpgradeContext &context)
      : node(node), opType(node.op_type()), from(from), to(to),
        context(context) {}

  Error run() {
    keepDefaults();
    for (const Move &move : kMoves)
      if (crosses(move.opset) &&
          (move.opType == opType || (move.opType == "Reduce" &&
                                     StringRef(opType).starts_with("Reduce"))))
        moveToInput(move);
    if (changes("Split", 18) && node.input_size() == 1)
      NodeWriter(node).setInt("num_outputs", node.output_size());
    if (changes("Scatter", 11))
      node.set_op_type("ScatterElements");
    if (changes("Softmax", 13) || changes("LogSoftmax", 13) ||
        changes("Hardmax", 13))
      upgradeSoftmax();
    if (changes("BatchNormalization", 9))
      upgradeBatchNorm();
    if ((changes("Upsample", 10) || changes("Resize", 11)) && !upgradeResize())
      return refuse();
    // Dropout's mask and BatchNormalization's training outputs have changed
    // too.
    if ((changes("Dropout", 10) || changes("BatchNormalization", 14)) &&
        llvm::any_of(llvm::drop_begin(node.output()),
                     [](StringRef name) { return !name.empty(); }))
      return refuse();
    return changes("GroupNormalization", 21) || changes("Scan", 9)
               ? refuse()
               : Error::success();
  }

private:
  bool crosses(int64_t opset) const { return from < opset && opset <= to; }
  bool changes(StringRef type, int64_t opset) const {
    return type == opType && crosses(opset);
  }

  Error refuse() const {
    return makeError("node '{0}' is passed through as a {1} of opset {2}, "
                     "but the file needs opset {3}; first upgrade the model "
                     "to that with onnx.version_converter",
                     node.name(), opType, from, to);
  }

  /// Removes the attribute, if the node has it.
  std::optional<AttributeProto> take(StringRef name) {
    auto &attributes = *node.mutable_attribute();
    auto found = llvm::find_if(attributes, [&](const AttributeProto &each) {
      return each.name() == name;
    });
    if (found == attributes.end())
      return std::nullopt;
    AttributeProto taken = *found;
    attributes.erase(found);
    return taken;
  }

  int64_t takeInt(StringRef name, int64_t fallback) {
    std::optional<AttributeProto> taken = take(name);
    return taken ? taken->i() : fallback;
  }

  void keepDefaults() {
    NodeWriter writer(node);
    if (changes("DFT", 20))
      writer.setInt("axis", takeInt("axis", 1));
    if (changes("RoiAlign", 16))
      writer.setString("coordinate_transformation_mode", "output_half_pixel");
    if (changes("HammingWindow", 29))
      writer.setFloat("alpha", 25.0F / 46).setFloat("beta", 21.0F / 46);
    if (!changes("GridSample", 20))
      return;
    if (std::optional<AttributeProto> mode = take("mode")) {
      StringRef name = mode->s();
      name.consume_front("bi");
      writer.setString("mode", name);
    }
  }

  void moveToInput(const Move &move) {
    std::optional<AttributeProto> moved = take(move.attribute);
    // A fill value of 0 is left out, since the default suits any element type.
    if (!moved || (move.attribute == "value" && moved->f() == 0))
      return;
    Tensor value;
    if (moved->type() == AttributeProto::INT)
      value = Tensor::copyOf<int64_t>(opType == "TopK" ? Shape{1} : Shape(),
                                      moved->i());
    else if (moved->type() == AttributeProto::FLOAT)
      value = Tensor::copyOf<float>({}, moved->f());
    else if (moved->type() == AttributeProto::FLOATS)
      value = Tensor::vectorOf<float>(llvm::to_vector(moved->floats()));
    else
      value = Tensor::vectorOf<int64_t>(llvm::to_vector(moved->ints()));
    while (node.input_size() <= move.input)
      node.add_input("");
    node.set_input(move.input, context.addConstant(
                                   node.name() + "." + move.attribute, value));
  }

  NodeProto &addNode(StringRef type, ArrayRef<std::string> inputs) {
    return context.addNode(type, node.name() + "." + type.lower(), inputs);
  }

  /// Lets the node work on a matrix whose rows start at `axis`.
  void flattenAround(int64_t axis) {
    if (node.input().empty() || node.output().empty())
      return;
    std::string shape = addNode("Shape", node.input(0)).output(0);
    NodeProto &rows = addNode("Flatten", node.input(0));
    NodeWriter(rows).setInt("axis", axis);
    node.set_input(0, rows.output(0));
    NodeProto &back = addNode("Reshape", {"", shape});
    back.mutable_output(0)->swap(*node.mutable_output(0));
    back.set_input(0, node.output(0));
  }

  /// Before opset 13, these ops ran over all axes from `axis` on.
  void upgradeSoftmax() {
    if (int64_t axis = takeInt("axis", 1); axis != -1)
      flattenAround(axis);
    NodeWriter(node).setInt("axis", -1);
  }

  /// Unless `spatial` is set, each element of a sample has its own statistics.
  void upgradeBatchNorm() {
    if (takeInt("spatial", 1) != 0)
      return;
    flattenAround(1);
    std::string flat = context.addConstant(node.name() + ".flat",
                                           Tensor::vectorOf<int64_t>({-1}));
    for (std::string &parameter : llvm::drop_begin(*node.mutable_input()))
      parameter = addNode("Reshape", {parameter, flat}).output(0);
  }

  /// The old ops round up where they shrink, and down where they enlarge.
  /// Returns false if one `nearest_mode` cannot express that.
  bool upgradeResize() {
    if (node.input_size() != 2)
      return false;
    std::optional<AttributeProto> mode = take("mode");
    bool isNearest = !mode || mode->s() == "nearest";
    bool shrinks = false;
    if (isNearest && opType == "Resize") {
      Tensor scales = context.findConstant(node.input(1));
      if (!scales)
        return false;
      std::vector<float> factors = scales.toVector<float>();
      shrinks = llvm::any_of(factors, [](float each) { return each < 1; });
      if (shrinks && llvm::any_of(factors, [](float each) { return each > 1; }))
        return false;
    }
    node.set_op_type("Resize");
    node.add_input(node.input(1));
    node.set_input(1, "");
    NodeWriter(node)
        .setString("mode", isNearest ? "nearest" : "linear")
        .setString("coordinate_transformation_mode", "asymmetric")
        .setString("nearest_mode", shrinks ? "ceil" : "floor");
    return true;
  }

  NodeProto &node;
  /// This is the node's type before the upgrade.
  std::string opType;
  int64_t from, to;
  const UpgradeContext &context;
};

} // namespace

Error onnx::upgradeNode(NodeProto &node, int64_t from, int64_t to,
                        const UpgradeContext &context) {
  return Upgrader(node, from, to, context).run();
}
