//===- NetToLiteRt.cpp - From our ops to LiteRT's -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The ops go into a new function, so that a failure can name a cut in the old
// one. Each tensor stays in the order that it was computed in, so layers follow
// each other with their channels last, and without transposes.
//
//===----------------------------------------------------------------------===//

#include "LiteRtBuilder.h"
#include "LiteRtMicro.h"
#include "LiteRtSharing.h"

#include "quantopt/Conversion/LiteRt.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Dialect/Net/Transforms/GatherIntegers.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Quantization/Cuts.h"
#include "quantopt/Quantization/Target.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

static bool isLiteRtOp(Operation *op) {
  auto composite = dyn_cast<CompositeOp>(op);
  return composite && llvm::is_contained({kLiteRtDomain, kLiteRtCustomDomain},
                                         composite.getDomain());
}

/// Erases the ops without readers. That is safe, since no op has an effect
/// beyond its own state.
static void eraseUnread(Block &body) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (op.use_empty() && !isa<func::ReturnOp>(op))
      op.erase();
}

/// Whether `value` reaches a convolution through tensors of rank 4 and without
/// a transpose, which shows that its channels come first.
static bool isReadAsImage(Value value) {
  llvm::SetVector<Value> pending;
  pending.insert(value);
  for (size_t next = 0; next < pending.size(); ++next)
    for (Operation *user : pending[next].getUsers()) {
      if (isa<TransposeOp>(user))
        continue;
      if (auto layer = dyn_cast<WeightedOpInterface>(user);
          layer && layer.slidesWindow())
        return true;
      for (Value result : user->getResults())
        if (isHeld(result.getType()) && getTensorType(result).getRank() == 4)
          pending.insert(result);
    }
  return false;
}

namespace {

/// The state that all subgraphs of one network share.
struct Conversion {
  func::FuncOp network;
  const QuantConfig &config;
  bool isForMicro;
  /// The nodes that have no form in LiteRT, each with the reason.
  SmallVector<std::pair<Operation *, std::string>> refusals;
  SymbolTable symbols{network->getParentOp()};
  /// The next suffix to try for each name of a subgraph.
  llvm::StringMap<unsigned> suffixes;
};

/// Writes one subgraph.
class GraphWriter {
public:
  /// The new function comes last in the module.
  GraphWriter(Conversion &conversion, StringRef name)
      : conversion(conversion), file(conversion.network.getContext()) {
    file.loc = conversion.network.getLoc();
    file.isForMicro = conversion.isForMicro;
    auto isTaken = [&](StringRef wanted) {
      return conversion.symbols.lookup(wanted) != nullptr;
    };
    SmallString<32> unique(name);
    if (isTaken(name))
      unique = SymbolTable::generateSymbolName<32>(name, isTaken,
                                                   conversion.suffixes[name]);
    function = func::FuncOp::create(file.loc, unique,
                                    file.builder.getFunctionType({}, {}));
    function.setPrivate();
    conversion.symbols.insert(function);
    file.builder.setInsertionPointToEnd(function.addEntryBlock());
  }

  func::FuncOp writeNetwork() {
    Block &body = conversion.network.front();
    bool hasIntegerPorts = conversion.config.keepsSignature == false;
    for (Value input : body.getArguments())
      addInput(input, hasIntegerPorts);
    writeNodes(body);
    SmallVector<Value> outputs;
    for (Value result : body.getTerminator()->getOperands()) {
      if (auto cast = result.getDefiningOp<DequantizeOp>();
          cast && hasIntegerPorts)
        outputs.push_back(makeOutput(read(cast.getInput()), outputs));
      else
        outputs.push_back(makeOutput(
            file.convert(read(result), getElementTypeOrSelf(result)), outputs));
    }
    finish(outputs);
    return function;
  }

private:
  void addInput(Value input, bool hasIntegerPorts) {
    RankedTensorType type = getTensorType(input);
    Shape order = getIdentity(type.getRank());
    if (conversion.config.hasChannelsLast && order.size() == 4 &&
        isReadAsImage(input))
      order.assign(ShapeRef(kToChannelsLast));
    Type element = type.getElementType();
    if (auto casts =
            llvm::filter_to_vector(input.getUsers(), llvm::IsaPred<QuantizeOp>);
        hasIntegerPorts && !casts.empty())
      element = file.getOwnType(
          std::ranges::min(casts, std::mem_fn(&Operation::isBeforeInBlock))
              ->getResult(0)
              .getType());
    Placed port{addArgument(RankedTensorType::get(
                    permute(type.getShape(), order), element)),
                order};
    file.define(input, file.convert(port, file.getOwnType(type)));
  }

  /// Each output needs a tensor of its own, which an op writes.
  Value makeOutput(const Placed &placed, ArrayRef<Value> earlier) {
    bool keepsOrder = conversion.config.hasChannelsLast &&
                      ShapeRef(placed.order) == ShapeRef(kToChannelsLast);
    Value value = keepsOrder ? file.arrange(placed) : file.straighten(placed);
    if (!isHeld(value.getType()) || (value.getDefiningOp<CompositeOp>() &&
                                     !llvm::is_contained(earlier, value)))
      return value;
    RankedTensorType type = getTensorType(value);
    return file
        .create("RESHAPE", {value, file.createInts(type.getShape())}, type)
        .front();
  }

  Value addArgument(Type type) {
    return function.front().addArgument(type, file.loc);
  }

  void finish(ValueRange results) {
    func::ReturnOp::create(file.builder, file.loc, results);
    function.setType(file.builder.getFunctionType(
        function.front().getArgumentTypes(), results.getTypes()));
    eraseUnread(function.front());
    copySharedOperands(function.front(), file);
  }

  /// Returns any tensor of the old graph, in the type that LiteRT has for it.
  Placed read(Value value) {
    if (!isFixed(value))
      return isHeld(value.getType()) ? file.lookUp(value)
                                     : Placed{untyped.lookup(value)};
    if (isQuantized(value.getType()) &&
        !getQuantParams(value.getType()).isPerTensor())
      return Placed::of(file.createStored(getConstant(value),
                                          getQuantParams(value.getType())));
    return NodeWriter(value.getDefiningOp(), file).read(value);
  }

  SmallVector<Value> readAll(ValueRange values) {
    return llvm::map_to_vector(
        values, [&](Value value) { return file.straighten(read(value)); });
  }

  void define(ValueRange originals, ValueRange values) {
    for (auto [original, value] : llvm::zip(originals, values))
      if (isHeld(value.getType()))
        file.define(original, Placed::of(value));
      else
        untyped[original] = value;
  }

  void writeNodes(Block &body) {
    for (Operation &op : body.without_terminator()) {
      if (op.getNumResults() == 1 && isFixed(op.getResult(0)))
        continue;
      file.loc = op.getLoc();
      Operation *before =
          function.front().empty() ? nullptr : &function.front().back();
      writeNode(&op);
      for (Operation &made :
           llvm::make_range(before ? std::next(before->getIterator())
                                   : function.front().begin(),
                            function.front().end()))
        if (auto kernel = dyn_cast<CompositeOp>(made)) {
          if (conversion.isForMicro && !runsOnMicro(kernel))
            std::ignore = file.fail("TFLite Micro has no " +
                                    kernel.getOpType() + " for such tensors");
          if (isNode(&op) && &made == &function.front().back())
            setNodeName(kernel, getNodeName(&op));
        }
      if (!file.failure.empty())
        refuse(&op);
    }
  }

  /// Records why `op` failed, and defines stand-ins for its results, so that
  /// later nodes are checked too.
  void refuse(Operation *op) {
    conversion.refusals.emplace_back(op, std::exchange(file.failure, ""));
    for (Value result : op->getResults())
      define(result, file.create("ZEROS_LIKE", {},
                                 isHeld(result.getType())
                                     ? getTensorType(result).clone(
                                           file.getOwnType(result.getType()))
                                     : result.getType()));
    file.failure.clear();
  }

  void writeNode(Operation *op) {
    if (isLiteRtOp(op))
      return passThrough(op);
    if (auto branch = dyn_cast<IfOp>(op))
      return writeIf(branch);
    if (auto loop = dyn_cast<LoopOp>(op))
      return writeLoop(loop);
    if (isa_and_nonnull<NetDialect>(op->getDialect()) &&
        !isa<CompositeOp>(op)) {
      for (auto write :
           {writeElementwise, writeMove, writeWindow, writeLayer}) {
        NodeWriter node(op, file);
        Type wanted = node.element;
        if (std::optional<Placed> result =
                file.failure.empty() ? write(node) : std::nullopt;
            result && file.failure.empty())
          return file.define(op->getResult(0), file.convert(*result, wanted));
      }
    }
    std::ignore = file.fail("LiteRT has no op for it");
  }

  void passThrough(Operation *op) {
    SmallVector<Value> operands;
    for (Value operand : op->getOperands())
      operands.push_back(
          isHeld(operand.getType())
              ? file.straighten(
                    file.convert(read(operand), getElementTypeOrSelf(operand)))
              : untyped.lookup(operand));
    Operation *copy = file.builder.cloneWithoutRegions(*op);
    copy->setOperands(operands);
    define(op->getResults(), copy->getResults());
  }

  NamedAttribute refer(StringRef option) {
    return {option, function.getNameAttr()};
  }

  void writeIf(IfOp op) {
    SmallVector<NamedAttribute> options;
    for (auto [option, branch] : llvm::zip_equal(
             std::array{"then_subgraph_index", "else_subgraph_index"},
             op->getRegions())) {
      GraphWriter inner(conversion, "branch");
      for (Value argument : branch.getArguments())
        inner.define(argument, inner.addArgument(getTensorType(argument).clone(
                                   file.getOwnType(argument.getType()))));
      inner.writeNodes(branch.front());
      SmallVector<Value> results;
      for (Value result : branch.front().getTerminator()->getOperands())
        results.push_back(inner.makeOutput(
            Placed::of(inner.readAll(result).front()), results));
      inner.finish(results);
      options.push_back(inner.refer(option));
    }
    define(op.getResults(), file.create("IF", readAll(op.getOperands()),
                                        op.getResultTypes(), options));
  }

  Value toScalar(Value value) {
    return file.straighten(file.reshape(Placed::of(value), {}));
  }

  /// LiteRT's loop carries the limit, the condition, the count and all inputs.
  void writeLoop(LoopOp op) {
    if (op.getNumResults() != op.getCarried()) {
      std::ignore = file.fail("LiteRT's loops cannot stack their results");
      return;
    }
    SmallVector<Value> operands = readAll(op.getOperands());
    Type counter = file.builder.getI32Type();
    Placed limit = file.reshape(read(op.getTrips()), {});
    limit = limit.value
                ? file.elementwise("MINIMUM", limit, INT32_MAX)
                : file.makeScalar(
                      std::min<double>(
                          limit.constant.toVector<double>().front(), INT32_MAX),
                      counter);
    operands[0] = file.straighten(file.convert(limit, counter));
    operands[1] = toScalar(operands[1]);
    operands.insert(operands.begin() + 2,
                    file.straighten(file.makeScalar(0, counter)));
    SmallVector<Type> types(ValueRange(operands).getTypes());
    llvm::copy(op.getResultTypes(), types.begin() + 3);
    auto enter = [&](GraphWriter &inner) {
      return llvm::map_to_vector(
          types, [&](Type type) { return inner.addArgument(type); });
    };

    GraphWriter test(conversion, "condition");
    SmallVector<Value> state = enter(test);
    Placed isEarly = test.file.elementwise(
        "LESS", {Placed::of(state[2]), Placed::of(state[0])},
        file.builder.getI1Type());
    test.finish(
        test.file.elementwise("LOGICAL_AND", {Placed::of(state[1]), isEarly})
            .value);

    GraphWriter trip(conversion, "trip");
    state = enter(trip);
    Block &body = op.getBody().front();
    trip.file.define(
        body.getArgument(0),
        trip.file.convert(Placed::of(state[2]), file.builder.getI64Type()));
    trip.define(body.getArgument(1), state[1]);
    trip.define(body.getArguments().drop_front(2),
                ArrayRef(state).drop_front(3));
    trip.writeNodes(body);
    SmallVector<Value> next = trip.readAll(body.getTerminator()->getOperands());
    next[0] = trip.toScalar(next[0]);
    next.insert(next.begin() + 1,
                trip.file.elementwise("ADD", Placed::of(state[2]), 1).value);
    for (auto [index, value] : llvm::enumerate(next))
      if (state[index + 1] != value)
        state[index + 1] = trip.makeOutput(Placed::of(value), state);
    trip.finish(state);
    define(op.getResults(), file.create("WHILE", operands, types,
                                        {test.refer("cond_subgraph_index"),
                                         trip.refer("body_subgraph_index")})
                                .drop_front(3));
  }

  Conversion &conversion;
  LiteRtBuilder file;
  func::FuncOp function;
  /// The replacements of the values that hold no numbers, such as strings.
  DenseMap<Value, Value> untyped;
};

} // namespace

/// Leaves only ops of ours and of LiteRT's, in the forms that the writers
/// expect.
static Error prepare(func::FuncOp network, bool isFloat) {
  QO_TRY(flattenNetwork(network));
  auto isToOpen = [](Operation *op) {
    return isa<CompositeOp>(op) && !isOpaque(op) && !isLiteRtOp(op);
  };
  for (SmallVector<Operation *> ops;
       !(ops = llvm::filter_to_vector(getAllOps(network.front()), isToOpen))
            .empty();)
    for (Operation *op : ops)
      openComposite(cast<CompositeOp>(op));
  if (isFloat)
    promoteHalves(network);
  if (failed(isFloat ? cleanUp(network) : foldConstants(network)))
    return makeError("the network cannot be cleaned up");
  IRRewriter rewriter(network.getContext());
  for (Operation *op : getAllOps(network.front()))
    if (auto gather = dyn_cast<GatherOp>(op);
        gather && canGatherIntegers(gather)) {
      rewriter.setInsertionPoint(gather);
      gatherIntegers(gather, rewriter);
    }
  eraseDeadNodes(network.front());
  assignNodeNames(network);
  return Error::success();
}

static Error explainRefusals(const Conversion &conversion) {
  constexpr size_t kMaxListed = 10;
  std::string lines;
  SmallVector<Operation *> avoided;
  for (auto [index, refusal] : llvm::enumerate(conversion.refusals)) {
    const auto &[op, reason] = refusal;
    avoided.push_back(
        func::FuncOp(conversion.network).front().findAncestorOpInBlock(*op));
    if (index < kMaxListed)
      lines +=
          "\n  " +
          (isNode(op) ? describeNode(op) : op->getName().getStringRef().str()) +
          ": " + reason;
  }
  if (avoided.size() > kMaxListed)
    lines += llvm::formatv("\n  and {0} more", avoided.size() - kMaxListed);
  return makeError("a .tflite file cannot hold these nodes; {0}:{1}",
                   suggestCut(conversion.network, avoided), lines);
}

Error litert::convertNetwork(func::FuncOp network, const QuantConfig &config,
                             const Target &target, bool isFloat) {
  QO_TRY(prepare(network, isFloat));
  Conversion conversion{
      network, config,
      llvm::is_contained(target.runtimes, Runtime::LiteRtMicro)};
  func::FuncOp written = GraphWriter(conversion, "written").writeNetwork();
  if (!conversion.refusals.empty())
    return explainRefusals(conversion);
  network.getBody().takeBody(written.getBody());
  network.setType(written.getFunctionType());
  written.erase();
  if (conversion.isForMicro)
    setLiteRtHint(
        network->getParentOp(), kArenaHint,
        Builder(network).getI64IntegerAttr(estimateArena(network.front())));
  return Error::success();
}
