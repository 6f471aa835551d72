//===- StatePaths.cpp - The path of a state through one step --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// With an edge from each state's output back to its input, the paths of the
// states are the cycles of the graph. A path from one state to another, as from
// the cache of one layer to that of the next, is no cycle.
//
// 1. Find the cycles, with each state as one vertex.
// 2. Many models pack the states of all layers into one tensor, which seems to
//    put every layer on a cycle. So if a layer is on one, search again with a
//    vertex for each element of a state, called a *cell*. To see where the
//    cells go, the ops that only copy are run on tensors of vertex numbers.
// 3. Cut the graph at the gates. The layers that lose their cycle are gated.

#include "Analysis/StatePaths.h"

#include "Analysis/ShapeProbe.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Interpreter/PlanBuilder.h"
#include "quantopt/Interpreter/States.h"
#include "llvm/ADT/SCCIterator.h"
#include <cmath>
#include <deque>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Port = std::pair<Value, Value>;

//===----------------------------------------------------------------------===//
// Which inputs are states
//===----------------------------------------------------------------------===//

static bool holdsReals(Value value) {
  return isa<RankedTensorType>(value.getType()) &&
         !getElementTypeOrSelf(value).isInteger();
}

/// Whether the statistics suggest that `output` feeds `input`. In a stream, the
/// input repeats the output one step later, so both have the same power and the
/// very same extreme. A whole-numbered extreme proves nothing, as it may be a
/// common bound.
static bool tookSameValues(Value input, Value output,
                           const QuantizeState &state) {
  constexpr float kExtremeTolerance = 1e-4F;
  constexpr double kPowerTolerance = 0.25;
  const TensorStatistics *ours = state.findStatistics(input);
  const TensorStatistics *theirs = state.findStatistics(output);
  if (!ours || !theirs || ours->getNumSamples() < 2 ||
      !areCompatible(getTensorType(input).getShape(),
                     getTensorType(output).getShape()))
    return false;
  auto agree = [&](float a, float b) {
    return std::abs(a - b) < kExtremeTolerance * std::abs(a) &&
           std::abs(a - std::round(a)) > kExtremeTolerance * std::abs(a);
  };
  double power = ours->getTotal().getMeanSquare();
  return (agree(ours->getRange().min, theirs->getRange().min) ||
          agree(ours->getRange().max, theirs->getRange().max)) &&
         std::abs(power - theirs->getTotal().getMeanSquare()) <
             kPowerTolerance * power;
}

SmallVector<StateLink> quantopt::findStates(const QuantizeState &state) {
  func::FuncOp network = state.getNetwork();
  OperandRange outputs = network.front().getTerminator()->getOperands();
  ArrayRef<std::string> given = state.getConfig().state.links;
  // Reading the samples reports a link that is wrong.
  SmallVector<StateLink> links =
      llvm::expectedToOptional(findStateLinks(network, given))
          .value_or(SmallVector<StateLink>());
  // A model from 'image' and 'mask' to 'image_out' has no state.
  if (outputs.size() == 1 && given.empty())
    llvm::erase_if(links, [](StateLink link) { return link.input == 0; });
  // A streaming network has a frame and a result besides its states.
  size_t numPorts = std::min<size_t>(network.getNumArguments(), outputs.size());
  DenseSet<Value> linkedInputs, linkedOutputs;
  for (StateLink link : links) {
    linkedInputs.insert(network.getArgument(link.input));
    linkedOutputs.insert(outputs[link.output]);
  }
  for (BlockArgument input : network.getArguments()) {
    if (linkedInputs.contains(input) || links.size() + 1 >= numPorts)
      continue;
    for (auto [index, output] : llvm::enumerate(outputs))
      if (!linkedOutputs.contains(output) &&
          tookSameValues(input, output, state)) {
        links.push_back({static_cast<unsigned>(index), input.getArgNumber()});
        linkedOutputs.insert(output);
        break;
      }
  }
  return links;
}

static SmallVector<Port> findPorts(const QuantizeState &state) {
  func::FuncOp network = state.getNetwork();
  SmallVector<Port> ports;
  for (StateLink link : findStates(state))
    if (Value input = network.getArgument(link.input); holdsReals(input))
      ports.emplace_back(
          input, network.front().getTerminator()->getOperand(link.output));
  return ports;
}

//===----------------------------------------------------------------------===//
// The cycles
//===----------------------------------------------------------------------===//

static bool isLayer(Operation *op) {
  return isa_and_nonnull<WeightedOpInterface, RecurrentOp>(op);
}

static bool onlyCopies(Operation *op) {
  if (auto scatter = dyn_cast<ScatterNDOp>(op))
    return !scatter.getReduction();
  return op->hasTrait<Rearranges>() ||
         isa<ConcatOp, ExpandOp, GatherNDOp, GatherOp, SliceOp, TileOp>(op);
}

/// Whether `op` makes a gate, or the candidate that a gate lets in.
static bool isGate(Operation *op) {
  if (auto cell = dyn_cast_or_null<RecurrentOp>(op))
    return cell.getKind() != Cell::Rnn;
  if (isa_and_nonnull<TanhOp>(op))
    return llvm::all_of(op->getUsers(), [](Operation *user) {
      return isa<MulOp>(user) && llvm::none_of(user->getOperands(), isConstant);
    });
  return isa_and_nonnull<HardSigmoidOp, SigmoidOp, SoftmaxOp>(op);
}

static bool hasOpenTrips(Operation *op) {
  auto loop = dyn_cast<LoopOp>(op);
  return loop && !isConstant(loop.getTrips());
}

namespace {
struct Vertex {
  /// The value is null if the vertex is a cell.
  Value value;
  SmallVector<Vertex *, 2> next;
};
} // namespace

template <>
struct llvm::GraphTraits<Vertex *> {
  using NodeRef = Vertex *;
  using ChildIteratorType = Vertex **;
  static NodeRef getEntryNode(Vertex *root) { return root; }
  // NOLINTBEGIN(readability-identifier-naming)
  static ChildIteratorType child_begin(NodeRef at) { return at->next.begin(); }
  static ChildIteratorType child_end(NodeRef at) { return at->next.end(); }
  // NOLINTEND(readability-identifier-naming)
};

namespace {
/// Models the flow of real numbers through the steps of a stream.
class FlowGraph {
public:
  /// With a `probe`, the graph has a vertex for each cell of a state.
  FlowGraph(ArrayRef<Operation *> ops, ArrayRef<Port> ports,
            const ShapeProbe *probe = nullptr)
      : probe(probe), hasStates(!ports.empty()) {
    SmallVector<size_t> firstCells;
    for (Value input : llvm::make_first_range(ports)) {
      firstCells.push_back(vertices.size());
      if (Tensor cells = numberCells(input, input, vertices.size())) {
        vertices.resize(*llvm::max_element(cells.getValues<int32_t>()) + 1);
        origins[input] = cells.convertTo(ElementType::F32);
      }
    }
    for (Operation *op : ops)
      if (!traceCopy(op))
        connect(op);
    for (auto [port, first] : llvm::zip_equal(ports, firstCells))
      feedBack(port, first);
  }

  DenseSet<Value> findCycles() {
    Vertex root;
    llvm::append_range(root.next, llvm::make_pointer_range(vertices));
    DenseSet<Value> found;
    for (auto part = llvm::scc_begin(&root); !part.isAtEnd(); ++part)
      for (Vertex *vertex : *part)
        if (vertex->value && part->size() > 1)
          found.insert(vertex->value);
    return found;
  }

  void cutAtGates() {
    for (Vertex &vertex : vertices)
      if (vertex.value && isGate(vertex.value.getDefiningOp()))
        vertex.next.clear();
  }

private:
  /// Returns the vertex of `value`. A new vertex gets an edge from each vertex
  /// that its elements are copies of.
  size_t getVertex(Value value) {
    auto [found, isNew] = indexOf.try_emplace(value, vertices.size());
    if (!isNew)
      return found->second;
    vertices.push_back({value});
    if (Tensor sources = origins.lookup(value))
      for (float source : sources.getValues<float>())
        addEdge(static_cast<size_t>(source), found->second);
    return found->second;
  }

  void addEdge(size_t from, size_t to) {
    auto &next = vertices[from].next;
    if (next.empty() || next.back() != &vertices[to])
      next.push_back(&vertices[to]);
  }

  void addEdges(ValueRange sources, ValueRange targets) {
    for (Value source : sources)
      for (Value target : targets)
        if (holdsReals(source) && holdsReals(target) && !isConstant(source)) {
          size_t from = getVertex(source);
          addEdge(from, getVertex(target));
        }
  }

  /// Adds an edge from each source to its target, with the lists aligned at
  /// their ends.
  void pass(ValueRange sources, ValueRange targets) {
    for (auto [source, target] : llvm::zip(sources.take_back(targets.size()),
                                           targets.take_back(sources.size())))
      addEdges(source, target);
  }

  void connect(Operation *op) {
    if (auto loop = dyn_cast<LoopOp>(op)) {
      Block &body = loop.getBody().front();
      ValueRange yielded = body.getTerminator()->getOperands().drop_front();
      size_t carried = loop.getCarried();
      pass(loop.getInputs(), body.getArguments());
      pass(yielded, loop.getResults());
      if (hasStates || hasOpenTrips(loop))
        pass(yielded.take_front(carried),
             body.getArguments().slice(2, carried));
    } else if (auto holder = dyn_cast<NestingOpInterface>(op)) {
      for (Block *nested : getNestedNets(op)) {
        pass(holder.getPassedOperands(), nested->getArguments());
        pass(nested->getTerminator()->getOperands(), op->getResults());
      }
    } else if (!op->hasTrait<ReadsShapeOnly>()) {
      addEdges(op->getOperands(), op->getResults());
    }
  }

  /// Returns a tensor in the shape of `value`, or null if that is not known.
  Tensor allocate(Value value, ElementType type) const {
    // The numbers of all vertices must be exact in f32.
    constexpr int64_t kMaxElements = 1 << 20;
    Shape shape = probe ? probe->getShape(value) : Shape{kDynamic};
    int64_t count = getNumElements(shape);
    return count > 0 && count <= kMaxElements &&
                   vertices.size() < 8 * kMaxElements
               ? Tensor({type, shape})
               : Tensor();
  }

  /// Gives each element of `value` the number of the cell of `input` at the
  /// same position. A cell spans the open axes, along which a cache grows.
  Tensor numberCells(Value value, Value input, size_t first) const {
    ShapeRef declared = getTensorType(input).getShape();
    Tensor cells = allocate(value, ElementType::I32);
    if (!cells || !areCompatible(cells.getShape(), declared))
      return {};
    for (auto [index, cell] : llvm::enumerate(cells.getValues<int32_t>())) {
      auto rest = static_cast<int64_t>(index);
      auto number = static_cast<int64_t>(first);
      int64_t stride = 1;
      for (size_t axis : llvm::reverse(llvm::seq(declared.size()))) {
        int64_t extent = cells.getShape()[axis];
        if (!isDynamic(declared[axis]))
          number += rest % extent * std::exchange(stride, stride * extent);
        rest /= extent;
      }
      cell = static_cast<int32_t>(number);
    }
    return cells;
  }

  /// Finds the origin of each element of the result, if `op` only copies.
  bool traceCopy(Operation *op) {
    if (!probe || !onlyCopies(op) || !isF32Tensor(op->getResult(0)))
      return false;
    SmallVector<Tensor> operands;
    for (Value operand : op->getOperands()) {
      Tensor known = isF32Tensor(operand) ? origins.lookup(getOrigin(operand))
                                          : probe->getConstant(operand);
      if (!known && isF32Tensor(operand)) {
        known = allocate(operand, ElementType::F32);
        if (known)
          llvm::fill(known.getValues<float>(),
                     static_cast<float>(getVertex(operand)));
      }
      if (!operands.emplace_back(known))
        return false;
    }
    if (!allocate(op->getResult(0), ElementType::F32))
      return false;
    auto results = llvm::expectedToOptional(evaluateNode(op, operands));
    if (results)
      origins[op->getResult(0)] = results->front().convertTo(Layout::RowMajor);
    return results.has_value();
  }

  void feedBack(Port port, size_t firstCell) {
    auto [input, output] = port;
    Tensor cells = origins.lookup(input);
    if (!cells)
      return addEdges(output, input);
    Tensor sources = origins.lookup(getOrigin(output));
    Tensor targets = numberCells(output, input, firstCell);
    if (sources && targets && sources.getShape() == targets.getShape()) {
      for (auto [source, target] : llvm::zip_equal(
               sources.getValues<float>(), targets.getValues<int32_t>()))
        addEdge(static_cast<size_t>(source), target);
      return;
    }
    for (float cell : cells.getValues<float>())
      addEdge(getVertex(output), static_cast<size_t>(cell));
  }

  const ShapeProbe *probe;
  bool hasStates;
  std::deque<Vertex> vertices;
  DenseMap<Value, size_t> indexOf;
  /// Each element holds the number of the vertex that it is a copy of.
  DenseMap<Value, Tensor> origins;
};
} // namespace

static bool hasResultIn(Operation *op, const DenseSet<Value> &values) {
  return llvm::any_of(op->getResults(),
                      [&](Value result) { return values.contains(result); });
}

StatePaths quantopt::findStatePaths(const QuantizeState &state) {
  func::FuncOp network = state.getNetwork();
  SmallVector<Operation *> ops = getAllOps(network.front());
  StatePaths paths{findPorts(state)};
  if (paths.ports.empty() && llvm::none_of(ops, hasOpenTrips))
    return paths;

  FlowGraph graph(ops, paths.ports);
  DenseSet<Value> coarse = graph.findCycles();
  DenseSet<Value> fine = coarse;
  if (!paths.ports.empty() && llvm::any_of(ops, [&](Operation *op) {
        return isLayer(op) && hasResultIn(op, coarse);
      })) {
    // Small tensors are fast to trace, but a window needs some length.
    constexpr int64_t kLength = 32;
    ShapeProbe probe(network, 1, 1);
    if (!probe.fits())
      probe = ShapeProbe(network, 1, kLength);
    graph = FlowGraph(ops, paths.ports, &probe);
    fine = graph.findCycles();
  }
  graph.cutAtGates();
  DenseSet<Value> ungated = graph.findCycles();

  // The copies and the arithmetic up to the next layer hold the state too.
  DenseSet<Value> held(llvm::from_range, llvm::make_first_range(paths.ports));
  // A decoder only appends to its caches, even if their cells cannot be traced.
  bool onlyAppends = isDecoder(network);
  for (Operation *op : ops) {
    if (!hasResultIn(op, coarse))
      continue;
    bool readsState = llvm::any_of(op->getOperands(), [&](Value operand) {
      return held.contains(getOrigin(operand));
    });
    if (isLayer(op)
            ? !hasResultIn(op, fine) || (onlyAppends && !isa<RecurrentOp>(op))
            : !readsState && (onlyAppends || !hasResultIn(op, fine)))
      continue;
    held.insert_range(op->getResults());
    if (!isNode(op) || isa<NestingOpInterface>(op))
      continue;
    paths.nodes.insert(op);
    if (isLayer(op) && !hasResultIn(op, ungated))
      paths.gated.insert(op);
  }
  return paths;
}
