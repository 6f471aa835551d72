//===- Stepper.cpp - Runs a model with state, step by step ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stepper.h"

#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Ports.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;

/// Lists the names that the output which feeds `input` may have.
static SmallVector<std::string> listFeeders(StringRef input) {
  // Each pair is an affix of the input's name, and the output's in its place.
  static constexpr std::pair<StringRef, StringRef> kPrefixes[] = {
      {"past_key_values", "present"},
      {"past", "present"},
      {"in_", "out_"},
      {"", "new_"},
      {"", "next_"},
      {"", "out_"}};
  static constexpr std::pair<StringRef, StringRef> kSuffixes[] = {
      {"_in", "_out"}, {"0", "n"}, {"", "_out"}, {"", "_new"},
      {"", "_next"},   {"", "N"},  {"", "n"}};
  SmallVector<std::string> names;
  for (auto [from, to] : kPrefixes)
    if (input.starts_with(from))
      names.push_back((to + input.drop_front(from.size())).str());
  for (auto [from, to] : kSuffixes)
    if (input.ends_with(from))
      names.push_back((input.drop_back(from.size()) + to).str());
  return names;
}

static Type findResultType(func::FuncOp network, ArrayRef<std::string> names,
                           StringRef name) {
  const auto *found = llvm::find(names, name);
  return found == names.end() ? Type()
                              : network.front()
                                    .getTerminator()
                                    ->getOperand(found - names.begin())
                                    .getType();
}

static bool canFeed(Type result, const InputSpec &input) {
  return result && net::isHeld(result) &&
         net::getStorageType(result) == input.elementType &&
         areCompatible(cast<ShapedType>(result).getShape(), input.shape);
}

void Stepper::findUsualLinks() {
  llvm::StringMap<std::string> usual;
  for (const InputSpec &input : inputs) {
    SmallVector<std::string> names = listFeeders(input.name);
    const auto *found = llvm::find_if(names, [&](StringRef name) {
      return canFeed(findResultType(*network, outputNames, name), input);
    });
    if (found != names.end())
      usual[input.name] = *found;
    // A cache without such an output may come from another part of the model.
    else if (readsTokens && net::isCacheInput(input.name))
      usual[input.name] = names.front();
  }
  // Something must drive the model, so 'image' and 'image_out' are no state.
  if (usual.size() == inputs.size())
    usual.erase(inputs.front().name);
  for (const auto &[input, output] : usual)
    feeders.try_emplace(input, output);
}

Error Stepper::addLink(StringRef link) {
  // Names may hold colons too.
  for (size_t at = link.find(':'); at != StringRef::npos;
       at = link.find(':', at + 1)) {
    const InputSpec *input = findInput(link.drop_front(at + 1));
    Type result = findResultType(*network, outputNames, link.take_front(at));
    if (!input || !result)
      continue;
    if (!canFeed(result, *input))
      return makeError("'state.links': output '{0}' is a {1}, but input '{2}' "
                       "needs {3} of shape {4}",
                       link.take_front(at), result, input->name,
                       getName(input->elementType), formatShape(input->shape));
    feeders[input->name] = link.take_front(at);
    return Error::success();
  }
  return makeError(
      "'state.links': '{0}' must be OUTPUT:INPUT; the outputs are {1}, and the "
      "inputs {2}",
      link, formatNames(llvm::to_vector_of<StringRef>(outputNames)),
      formatNames(llvm::map_to_vector(inputs, [](const InputSpec &input) {
        return StringRef(input.name);
      })));
}

Expected<std::shared_ptr<Stepper>>
Stepper::create(func::FuncOp network, ArrayRef<InputSpec> inputs,
                ArrayRef<std::string> links) {
  auto stepper = std::make_shared<Stepper>();
  stepper->inputs = inputs;
  stepper->outputNames = net::getOutputNames(network);
  // Without its last layer a decoder has no scores, but its cache identifies
  // it.
  std::optional<size_t> scores = net::findScores(network);
  stepper->readsTokens =
      stepper->findInput(kTokensInput) &&
      (scores || (llvm::any_of(stepper->outputNames, net::isCacheOutput) &&
                  llvm::any_of(inputs, [](const InputSpec &input) {
                    return net::isCacheInput(input.name);
                  })));
  if (stepper->readsTokens)
    stepper->mainOutput = scores;
  stepper->encodesTokens = !stepper->readsTokens &&
                           stepper->findInput(kTokensInput) &&
                           stepper->findInput(kMaskInput);
  stepper->network = network.clone();
  for (const std::string &link : links)
    QO_TRY(stepper->addLink(link));
  if (!inputs.empty())
    stepper->findUsualLinks();
  return stepper;
}

const InputSpec *Stepper::findInput(StringRef name) const {
  auto found = llvm::find_if(
      inputs, [&](const InputSpec &input) { return input.name == name; });
  return found == inputs.end() ? nullptr : &*found;
}

bool Stepper::isImplied(const InputSpec &input) const {
  static constexpr StringRef kOfTokens[] = {
      kMaskInput,       kBranchInput,     "position_ids",
      "cache_position", "token_type_ids", "encoder_attention_mask"};
  return feeders.contains(input.name) ||
         (encodesTokens && input.name == kMaskInput) ||
         (readsTokens && llvm::is_contained(kOfTokens, input.name));
}

static Expected<Tensor> fill(ElementType type, ShapeRef shape, int value) {
  QO_ASSIGN(Tensor bytes, Tensor::allocate({ElementType::U8, Shape(shape)}));
  llvm::fill(bytes.getBytes(), static_cast<char>(value));
  return bytes.convertTo(type);
}

Expected<Tensor> Stepper::startState(const InputSpec &input,
                                     int64_t batch) const {
  Type result = findResultType(*network, outputNames, feeders.at(input.name));
  bool isCache = readsTokens && net::isCacheInput(input.name);
  Shape shape = input.shape;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (!isDynamic(extent))
      continue;
    // The first open extent counts streams, and any other grows with the steps.
    extent = canFeed(result, input) ? cast<ShapedType>(result).getDimSize(axis)
                                    : kDynamic;
    if (isCache && axis != 0 && axis + 2 == shape.size())
      extent = 0;
    else if (isDynamic(extent))
      extent = std::exchange(batch, 0);
  }
  return fill(input.elementType, shape, 0);
}

/// Counts the real tokens before each of the last `count`.
static Tensor countPositions(const Tensor &mask, int64_t count) {
  int64_t length = mask.getShape().back();
  std::vector<int64_t> marks = mask.toVector<int64_t>();
  std::vector<int64_t> positions;
  int64_t seen = 0;
  for (int64_t at : llvm::seq(std::ssize(marks))) {
    seen = at % length == 0 ? 0 : seen;
    if (at % length >= length - count)
      positions.push_back(seen);
    seen += marks[at] != 0;
  }
  return Tensor::copyOf<int64_t>({std::ssize(positions) / count, count},
                                 positions);
}

/// Whether the last axis but one of `cache` counts the tokens so far. That of a
/// convolution's state, or of a buffer with a fixed capacity, does not.
bool Stepper::grows(const InputSpec &cache) const {
  auto hasOpenLength = [](const InputSpec &input) {
    return net::isCacheInput(input.name) && input.shape.size() > 2 &&
           isDynamic(input.shape.end()[-2]);
  };
  if (llvm::any_of(inputs, hasOpenLength))
    return hasOpenLength(cache);
  if (!net::isCacheInput(cache.name) || cache.shape.size() < 4)
    return false;
  // With static shapes, a cache that grows comes back longer.
  size_t output =
      llvm::find(outputNames, feeders.lookup(cache.name)) - outputNames.begin();
  if (output == outputNames.size())
    return true;
  int64_t length = cache.shape.end()[-2];
  if (auto declared =
          network.get().getResultAttrOfType<ArrayAttr>(output, net::kDimsAttr);
      declared && declared.size() > 1)
    if (auto extent = dyn_cast<IntegerAttr>(declared.getValue().end()[-2]))
      return extent.getInt() != length;
  return !canFeed(network.get().getResultTypes()[output], cache) ||
         cast<ShapedType>(network.get().getResultTypes()[output])
                 .getShape()
                 .end()[-2] != length;
}

/// Adds the masks and the positions that `pool` lacks. The caches must be
/// there.
Error Stepper::describeTokens(Pool &pool) const {
  Shape shape(pool.at(kTokensInput).getShape());
  if (shape.size() != 2 || getNumElements(shape) == 0)
    return makeError(
        "input '{0}' needs a matrix with at least one token, not shape {1}",
        kTokensInput, formatShape(shape));
  int64_t past = 0;
  int64_t encoded = 0;
  for (const auto &[name, tensor] : pool) {
    const InputSpec *input = findInput(name);
    if (tensor.getRank() < 3)
      continue;
    int64_t length = tensor.getShape().end()[-2];
    if (name == kEncodedInput ||
        (net::isCacheInput(name) && name.contains("encoder")))
      encoded = std::max(encoded, length);
    else if (input && grows(*input))
      past = std::max(past, length);
  }
  // A cache with a fixed capacity cannot tell the length, but its mask can.
  ShapeRef known;
  if (pool.contains(kMaskInput))
    known = pool.at(kMaskInput).getShape();
  else if (findInput(kMaskInput) && !feeders.empty() &&
           llvm::none_of(inputs, std::bind_front(&Stepper::grows, this)))
    known = findInput(kMaskInput)->shape;
  if (readsTokens && known.size() == 2 && known[1] >= shape[1])
    past = known[1] - shape[1];
  QO_ASSIGN(Tensor ones,
            fill(ElementType::I64, {shape[0], past + shape[1]}, 1));
  Tensor mask = pool.try_emplace(kMaskInput, ones).first->second;
  pool.try_emplace(
      "position_ids",
      countPositions(mask.getShape() == ones.getShape() ? mask : ones,
                     shape[1]));
  pool.try_emplace("cache_position", Tensor::vectorOf<int64_t>(llvm::to_vector(
                                         llvm::seq(past, past + shape[1]))));
  pool.try_emplace(kBranchInput, Tensor::vectorOf<bool>(past > 0));
  QO_ASSIGN(Tensor types, fill(ElementType::I64, shape, 0));
  pool.try_emplace("token_type_ids", types);
  QO_ASSIGN(Tensor encoderMask, fill(ElementType::I64, {shape[0], encoded}, 1));
  pool.try_emplace("encoder_attention_mask", encoderMask);
  return Error::success();
}

/// Rejects tokens that seem padded. Without a mask, each token of an encoder
/// would attend to the padding.
static Error checkUnpadded(const Tensor &tokens) {
  std::vector<int64_t> ids = tokens.toVector<int64_t>();
  int64_t length = tokens.getRank() == 2 ? tokens.getShape()[1] : 0;
  for (int64_t end = length; length > 1 && end <= std::ssize(ids);
       end += length)
    if (ids[end - 1] == ids[end - 2])
      return makeError("'{0}' seems to end in padding; give '{1}' too",
                       kTokensInput, kMaskInput);
  return Error::success();
}

Expected<Sample> Stepper::complete(const Pool &given) const {
  int64_t batch = 1;
  for (const InputSpec &input : llvm::reverse(inputs)) {
    Tensor tensor = given.lookup(input.name);
    if (!tensor && !isImplied(input))
      return makeError(
          "has no array for input '{0}'; key the arrays by input name",
          input.name);
    if (tensor && tensor.getRank() > 1 && !feeders.contains(input.name))
      batch = tensor.getShape().front();
  }
  Pool pool = given;
  for (const InputSpec &input : inputs)
    if (feeders.contains(input.name) && !pool.contains(input.name)) {
      QO_ASSIGN(pool[input.name], startState(input, batch));
    }
  if (encodesTokens && !pool.contains(kMaskInput))
    QO_TRY(checkUnpadded(pool.at(kTokensInput)));
  if (readsTokens || (encodesTokens && !pool.contains(kMaskInput)))
    QO_TRY(describeTokens(pool));

  std::vector<NamedTensor> arrays;
  for (const InputSpec &input : inputs) {
    const Tensor &tensor = pool.at(input.name);
    // A mask may be of floats.
    arrays.push_back({input.name, given.contains(input.name)
                                      ? tensor
                                      : tensor.convertTo(input.elementType)});
  }
  return bindSample(arrays, inputs);
}

/// Returns the ops that neither a state nor the main output needs. They are
/// skipped, since some of them may have no evaluator.
NodeSet Stepper::findUnneeded() const {
  Block &body = network.get().front();
  DenseSet<Value> needed;
  for (auto [index, name, result] :
       llvm::enumerate(outputNames, body.getTerminator()->getOperands()))
    if (index == mainOutput || (readsTokens && net::isCacheOutput(name)) ||
        llvm::any_of(feeders, [&, &name = name](const auto &link) {
          return link.second == name;
        }))
      needed.insert(result);
  NodeSet unneeded;
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    bool isNeeded = llvm::any_of(
        op.getResults(), [&](Value result) { return needed.contains(result); });
    op.walk([&](Operation *part) {
      if (isNeeded)
        needed.insert_range(part->getOperands());
      else
        unneeded.insert(part);
    });
  }
  return unneeded;
}

Expected<std::vector<NamedTensor>> Stepper::run(const Sample &sample,
                                                const RunInfo &info) {
  if (!session) {
    QO_ASSIGN(interpreter, Interpreter::create(*network, findUnneeded()));
    session.emplace(*interpreter);
  }
  // A model in the integer form may be given its frames as floats.
  Sample stored = sample;
  for (auto [index, tensor] : llvm::enumerate(stored)) {
    if (!inputs[index].takesFloats || !isFloat(tensor.getElementType()))
      continue;
    QO_ASSIGN(std::optional<QuantParams> params,
              net::getPortParams(network->getArgumentTypes()[index],
                                 network->getArgAttrDict(index)));
    if (params)
      tensor = quantize(tensor, *params);
  }
  QO_ASSIGN(std::vector<Tensor> results, session->run(stored, info));
  std::vector<NamedTensor> named;
  for (auto [name, tensor] : llvm::zip_equal(outputNames, results))
    named.push_back({name, tensor});
  return named;
}

void Stepper::takeStates(ArrayRef<NamedTensor> results, Pool &pool) const {
  llvm::StringMap<Tensor> byName;
  for (const auto &[name, tensor] : results)
    byName[name] = tensor;
  // A merged decoder returns nothing for a cache that stays as it is.
  for (const auto &[input, output] : feeders)
    if (Tensor state = byName.lookup(output);
        state && state.getNumElements() != 0)
      pool[input] = state;
}

void Stepper::rest() {
  session.reset();
  interpreter.reset();
}
