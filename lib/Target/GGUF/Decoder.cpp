//===- Decoder.cpp - Builds the graph of a GGUF file ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decoder.h"

#include "Architecture.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/IR/Verify.h"
#include "quantopt/Support/Limits.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::gguf;
using namespace quantopt::net;

/// In a reshape, `kSame` keeps the extent of an axis, and `kRest` infers it.
static constexpr int64_t kSame = 0, kRest = -1;

namespace {

/// Holds the mask and the rotation that all layers with the same window share.
struct Positions {
  Value mask, cosines, sines, partners;
};

/// Builds the graph. After a failure, each method returns a meaningless value,
/// and `run` reports the error.
class DecoderBuilder {
public:
  DecoderBuilder(const Container &file, const Architecture &model,
                 ModuleOp module)
      : file(file), model(model), loc(module.getLoc()),
        builder(OpBuilder::atBlockEnd(module.getBody())),
        network(func::FuncOp::create(builder, loc, "main",
                                     builder.getFunctionType({}, {}))) {
    builder.setInsertionPointToStart(network.addEntryBlock());
  }

  Expected<llvm::StringSet<>> run() {
    Shape rows{kDynamic, kDynamic};
    tokens = addInput("input_ids", rows, builder.getI64Type());
    positionIds = addInput("position_ids", rows, builder.getI64Type());
    Value hidden = scale(embed(kTable, tokens), model.embeddingScale);
    if (has("position_embd"))
      hidden = op<AddOp>({hidden, embed("position_embd", positionIds)});
    results.emplace_back("logits", Value());
    for (int64_t layer = 0; layer < model.numLayers && !failure; ++layer) {
      prefix = "blk." + std::to_string(layer) + ".";
      hidden =
          addResidual(hidden, attend(normalize("attn_norm", hidden), layer),
                      "post_attention_norm");
      hidden = addResidual(hidden, feedForward(normalize("ffn_norm", hidden)),
                           "post_ffw_norm");
      QO_TRY(checkLimit(Limit::Nodes, numNodes));
    }
    prefix.clear();
    results.front().second = score(normalize("output_norm", hidden));
    if (failure)
      return llvm::createStringError(*failure);

    func::ReturnOp::create(builder, loc,
                           llvm::to_vector(llvm::make_second_range(results)));
    network.setType(builder.getFunctionType(
        network.front().getArgumentTypes(),
        network.front().getTerminator()->getOperandTypes()));
    network.setAllArgAttrs(inputNames);
    network.setAllResultAttrs(llvm::map_to_vector(
        results, [&](const auto &result) { return namePort(result.first); }));
    assignNodeNames(network);
    QO_TRY(verifyQuietly(network));
    return std::move(used);
  }

private:
  //===--------------------------------------------------------------------===//
  // Ops
  //===--------------------------------------------------------------------===//

  Value fail(const Twine &message) {
    failure = failure.value_or(message.str() + "; convert the model again");
    return tokens;
  }

  template <typename Op>
  Value op(ValueRange operands, ArrayRef<NamedAttribute> attributes = {},
           Type elementType = {}) {
    if (failure)
      return tokens;
    ++numNodes;
    std::optional<std::string> fault;
    Value result = createInferred(builder, loc, Op::getOperationName(),
                                  operands, attributes, elementType, fault);
    return !fault ? result
                  : fail("the tensors of '" + prefix +
                         "' do not fit the metadata: " + *fault);
  }

  DictionaryAttr namePort(const Twine &name) {
    return builder.getDictionaryAttr(
        {{kNameAttr, builder.getStringAttr(name)}});
  }

  Value addInput(const Twine &name, ShapeRef shape, Type type) {
    inputNames.push_back(namePort(name));
    return network.front().addArgument(RankedTensorType::get(shape, type), loc);
  }

  NamedAttribute along(int64_t axis) {
    return {"axis", builder.getI64IntegerAttr(axis)};
  }
  NamedAttribute list(StringRef key, ShapeRef values) {
    return {key, builder.getDenseI64ArrayAttr(values)};
  }
  Value ints(ShapeRef values) {
    return createConstant(builder, loc, Tensor::vectorOf(values), "indices");
  }
  Value floats(ArrayRef<float> values) {
    return createConstant(builder, loc, Tensor::vectorOf(values), "factors");
  }
  Value scale(Value value, float factor) {
    return factor == 1 ? value : op<MulOp>({value, floats(factor)});
  }
  Value reshape(Value value, ShapeRef shape) {
    return op<ReshapeOp>({value, ints(shape)});
  }
  Value slice(Value value, int64_t axis, int64_t first, int64_t count) {
    return op<SliceOp>({value, ints(first), ints(first + count)},
                       list("axes", axis));
  }
  Value swapTokensAndHeads(Value value) {
    return op<TransposeOp>(value, list("permutation", {0, 2, 1, 3}));
  }
  Value compare(Value lhs, Predicate predicate, Value rhs) {
    return op<CompareOp>(
        {lhs, rhs},
        {{"predicate", PredicateAttr::get(builder.getContext(), predicate)}},
        builder.getI1Type());
  }
  Value select(Value condition, Value chosen, float otherwise) {
    return op<SelectOp>({condition, chosen, floats(otherwise)}, {},
                        builder.getF32Type());
  }
  int64_t getWidth(Value value) const {
    return failure ? 1 : getTensorType(value).getShape().back();
  }

  //===--------------------------------------------------------------------===//
  // Weights
  //===--------------------------------------------------------------------===//

  bool has(StringRef stem, StringRef part = ".weight") const {
    return file.findTensor((prefix + stem + part).str());
  }

  /// Returns the tensor, if it has that rank and its rows have that `width`.
  const StoredTensor *take(const Twine &name, size_t rank, int64_t width) {
    std::string whole = (prefix + name).str();
    const StoredTensor *tensor = file.findTensor(whole);
    used.insert(whole);
    if (!tensor)
      fail("the tensor '" + whole + "' is missing");
    else if (tensor->shape.size() != rank || tensor->shape.back() != width ||
             (rank == 3 && tensor->shape[0] != model.numExperts) ||
             (rank == 1 && tensor->type != BlockType::None))
      fail("the tensor '" + whole + "' of shape " + formatShape(tensor->shape) +
           " does not fit the metadata");
    return failure ? nullptr : tensor;
  }

  Value readVector(const Twine &name, int64_t width) {
    const StoredTensor *tensor = take(name, 1, width);
    return tensor
               ? createConstant(builder, loc,
                                tensor->pieces[0].convertTo(ElementType::F32),
                                tensor->name)
               : tokens;
  }

  /// Makes a matrix of one of the `numParts` equal parts of the rows.
  Value readMatrix(const StoredTensor *tensor, int64_t part = 0,
                   int64_t numParts = 1) {
    if (!tensor)
      return tokens;
    int64_t depth = tensor->shape.back();
    Shape shape{getNumElements(tensor->shape) / depth / numParts, depth};
    const Tensor &all = tensor->pieces.front();
    TensorDesc desc = all.getDesc();
    desc.shape = tensor->type == BlockType::None ? shape : desc.shape;
    desc.shape[0] = shape[0];
    Tensor rows(desc,
                std::shared_ptr<void>(all.getData() + part * desc.getByteSize(),
                                      [owner = all](void *) {}));
    ElementsAttr elements =
        makeElementsAttr(builder.getContext(), rows, tensor->name);
    if (tensor->type != BlockType::None)
      return createDecode(builder, loc, Encoding::getBlocks(tensor->type),
                          shape, elements);
    // Weights of 16 bits stay as they are, and are widened where they are read.
    return ConstantOp::create(
        builder, loc, RankedTensorType::get(shape, builder.getF32Type()),
        elements);
  }

  Value name(Value result, const Twine &stem) {
    if (!failure)
      setNodeName(result.getDefiningOp(), prefix + stem);
    return result;
  }

  Value embed(StringRef stem, Value indices) {
    Value table = readMatrix(take(stem + ".weight", 2, model.width));
    if (stem == kTable)
      tokenTable = table;
    return name(op<GatherOp>({table, indices}, along(0)), stem);
  }

  Value multiply(const Twine &stem, Value input, Value weights) {
    SmallVector<Value> operands{input, weights};
    if (!failure && has(stem.str(), ".bias"))
      operands.push_back(
          readVector(stem + ".bias", getTensorType(weights).getDimSize(0)));
    Value result = name(
        op<MatMulOp>(operands, {{"transposed", builder.getUnitAttr()}}), stem);
    // llama.cpp rounds the input of any quantized matrix.
    if (!failure && weights.getDefiningOp<DecodeOp>())
      setRoundsDynamically(result.getDefiningOp(), true);
    return result;
  }

  Value project(const Twine &stem, Value input, size_t rank = 2) {
    return multiply(stem, input,
                    readMatrix(take(stem + ".weight", rank, getWidth(input))));
  }

  Value normalize(StringRef stem, Value input) {
    SmallVector<Value> operands{input,
                                readVector(stem + ".weight", getWidth(input))};
    if (has(stem, ".bias"))
      operands.push_back(readVector(stem + ".bias", getWidth(input)));
    SmallVector<NamedAttribute> attributes{
        {"epsilon", builder.getF32FloatAttr(model.epsilon)}};
    if (model.hasRmsNorm)
      attributes.emplace_back("rms", builder.getUnitAttr());
    return name(op<LayerNormOp>(operands, attributes), stem);
  }

  Value normalizeIfAsked(StringRef stem, Value input) {
    return has(stem) ? normalize(stem, input) : input;
  }

  //===--------------------------------------------------------------------===//
  // Layers
  //===--------------------------------------------------------------------===//

  Value addResidual(Value hidden, Value change, StringRef norm) {
    return op<AddOp>(
        {hidden, scale(normalizeIfAsked(norm, change), model.residualScale)});
  }

  /// The tokens in the cache have the positions from zero on.
  const Positions &getPositions(bool hasWindow, Value pastKeys) {
    Positions &made = positions[hasWindow];
    if (made.mask)
      return made;
    auto extent = [&](Value value, int64_t axis) {
      return slice(op<ShapeOp>(value, {}, builder.getI64Type()), 0, axis, 1);
    };
    Value theirs = op<RangeOp>(
        {ints(0), op<AddOp>({extent(pastKeys, 2), extent(tokens, 1)}),
         ints(1)});
    // The heads that share their keys follow each other along the rows.
    Value ours = op<UnsqueezeOp>(
        op<TileOp>(
            {positionIds, ints({1, model.numHeads / model.numKeyHeads})}),
        list("axes", {1, 3}));
    Value age = op<SubOp>({ours, theirs});
    constexpr float kUnseen = -1e30F;
    made.mask = floats(0);
    if (hasWindow)
      made.mask = select(compare(age, Predicate::Less, ints(model.window)),
                         made.mask, kUnseen);
    made.mask = select(compare(ints(0), Predicate::LessOrEqual, age), made.mask,
                       kUnseen);

    const Rotation &rotation =
        hasWindow ? model.windowRotation : model.rotation;
    if (rotation.partners.empty())
      return made;
    Value angles = op<MulOp>(
        {op<UnsqueezeOp>(op<CastOp>(positionIds, {}, builder.getF32Type()),
                         list("axes", {1, 3})),
         floats(rotation.frequencies)});
    made.cosines =
        op<MulOp>({op<CosOp>(angles), floats(rotation.cosineFactors)});
    made.sines = op<MulOp>({op<SinOp>(angles), floats(rotation.sineFactors)});
    made.partners = ints(rotation.partners);
    return made;
  }

  Value rotate(Value heads, const Positions &at) {
    if (!at.partners)
      return heads;
    Value partners = op<GatherOp>({heads, at.partners}, along(3));
    return op<AddOp>(
        {op<MulOp>({heads, at.cosines}), op<MulOp>({partners, at.sines})});
  }

  Value attend(Value input, int64_t layer) {
    int64_t width = model.headWidth;
    Value joined = has("attn_qkv") ? project("attn_qkv", input) : nullptr;
    int64_t first = 0;
    auto readHeads = [&](StringRef stem, int64_t count) {
      Value all = joined ? slice(joined, 2, first, count * width)
                         : project(stem, input);
      first += count * width;
      if (getWidth(all) != count * width)
        return fail("the heads of '" + prefix + stem +
                    "' do not fit the metadata");
      return swapTokensAndHeads(normalizeIfAsked(
          (stem + "_norm").str(), reshape(all, {kSame, kSame, count, width})));
    };
    Value queries = readHeads("attn_q", model.numHeads);
    Value keys = readHeads("attn_k", model.numKeyHeads);
    Value values = readHeads("attn_v", model.numKeyHeads);

    auto addCache = [&](StringRef kind) {
      return addInput("past_key_values." + Twine(layer) + kind,
                      {kDynamic, model.numKeyHeads, kDynamic, width},
                      builder.getF32Type());
    };
    auto extendCache = [&](Value past, Value more, StringRef kind) {
      return results
          .emplace_back(("present." + Twine(layer) + kind).str(),
                        op<ConcatOp>({past, more}, along(2)))
          .second;
    };
    Value pastKeys = addCache(".key");
    const Positions &at = getPositions(model.hasWindow[layer], pastKeys);
    keys = extendCache(pastKeys, rotate(keys, at), ".key");
    values = extendCache(addCache(".value"), values, ".value");

    queries = reshape(scale(rotate(queries, at), model.attentionScale),
                      {kSame, model.numKeyHeads, kRest, width});
    Value scores =
        op<MatMulOp>({queries, keys}, {{"transposed", builder.getUnitAttr()}});
    Value shares = op<SoftmaxOp>(op<AddOp>({scores, at.mask}), along(3));
    Value heads = reshape(op<MatMulOp>({shares, values}),
                          {kSame, model.numHeads, kRest, width});
    return project("attn_output",
                   reshape(swapTokensAndHeads(heads),
                           {kSame, kSame, model.numHeads * width}));
  }

  Value activate(Value input) {
    return model.hasGelu
               ? op<GeluOp>(input, {{"approximate", builder.getUnitAttr()}})
               : op<SiluOp>(input);
  }

  /// Returns the input of a feed-forward layer's down projection.
  Value widen(Value input, StringRef suffix, size_t rank = 2) {
    Value up = project("ffn_up" + suffix, input, rank);
    if (has(("ffn_gate" + suffix).str()))
      return op<MulOp>(
          {activate(project("ffn_gate" + suffix, input, rank)), up});
    if (!model.joinsGate)
      return activate(up);
    int64_t half = getWidth(up) / 2;
    return op<MulOp>(
        {activate(slice(up, 2, 0, half)), slice(up, 2, half, half)});
  }

  /// Every expert runs on every token, so that no shape depends on the data. An
  /// expert's down projection reads zeros for the tokens that are not routed to
  /// it, so its weights are fitted only to its own tokens.
  Value mixExperts(Value input) {
    Value scores = project("ffn_gate_inp", input);
    if (getWidth(scores) != model.numExperts ||
        model.numExpertsUsed > model.numExperts)
      return fail("the experts of '" + prefix + "' do not fit the metadata");
    Value best = op<TopKOp>({scores, ints(model.numExpertsUsed)}, along(2),
                            builder.getI64Type());
    Value last = op<GatherElementsOp>(
        {scores, slice(best, 2, model.numExpertsUsed - 1, 1)}, along(2));
    Value isLeftOut = compare(scores, Predicate::Less, last);
    Value shares = op<SoftmaxOp>(
        op<AddOp>({scores, select(isLeftOut, floats(-1e30F), 0)}), along(2));

    Value wide = widen(input, "_exps", 3);
    int64_t width = getWidth(wide) / model.numExperts;
    const StoredTensor *stack = take("ffn_down_exps.weight", 3, width);
    Value sum;
    for (int64_t expert = 0; expert < model.numExperts && !failure; ++expert) {
      Value own = op<MulOp>(
          {slice(wide, 2, expert * width, width), slice(shares, 2, expert, 1)});
      Value result = multiply("ffn_down_exps." + Twine(expert), own,
                              readMatrix(stack, expert, model.numExperts));
      if (!failure)
        result.getDefiningOp()->setAttr(
            kStackAttr, builder.getStringAttr(prefix + "ffn_down_exps"));
      sum = sum ? op<AddOp>({sum, result}) : result;
    }
    if (has("ffn_up_shexp"))
      return op<AddOp>(
          {sum, project("ffn_down_shexp", widen(input, "_shexp"))});
    return failure ? tokens : sum;
  }

  Value feedForward(Value input) {
    return has("ffn_gate_inp") ? mixExperts(input)
                               : project("ffn_down", widen(input, ""));
  }

  Value score(Value hidden) {
    Value logits = scale(has(kHead) ? project(kHead, hidden)
                                    : multiply(kHead, hidden, tokenTable),
                         model.logitScale);
    if (model.logitCap == 0)
      return logits;
    return scale(op<TanhOp>(scale(logits, 1 / model.logitCap)), model.logitCap);
  }

  const Container &file;
  const Architecture &model;
  Location loc;
  OpBuilder builder;
  func::FuncOp network;

  /// The names of the current layer's tensors start with this.
  std::string prefix;
  Value tokens, positionIds, tokenTable;
  std::array<Positions, 2> positions;
  SmallVector<DictionaryAttr> inputNames;
  SmallVector<std::pair<std::string, Value>> results;
  llvm::StringSet<> used;
  int64_t numNodes = 0;
  std::optional<std::string> failure;
};

} // namespace

Expected<llvm::StringSet<>> gguf::buildDecoder(const Container &file,
                                               ModuleOp module) {
  QO_ASSIGN(Architecture model, Architecture::read(file));
  return DecoderBuilder(file, model, module).run();
}
