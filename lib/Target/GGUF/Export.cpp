//===- Export.cpp - Writes a GGUF file ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A file holds no graph, so the writer takes only the weights. It then builds
// the graph that the new file stands for, to make sure that it is this one.
//
//===----------------------------------------------------------------------===//

#include "Architecture.h"
#include "Decoder.h"
#include "mlir/IR/IRMapping.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Target/GGUF/GGUF.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::gguf;
using namespace quantopt::net;

static Error refuse(Operation *node, StringRef fault) {
  return makeError("GGUF cannot hold {0}, {1}; start from the GGUF file, and "
                   "quantize it for the target 'gguf' with no other pass",
                   describeNode(node), fault);
}

static Expected<StoredTensor> describe(Value value, Operation *node) {
  StoredTensor tensor{.shape = Shape(getTensorType(value).getShape())};
  if (auto decode = value.getDefiningOp<DecodeOp>()) {
    tensor.type = decode.getFormat().layout;
    value = tensor.type == BlockType::None ? value : decode.getData();
  }
  Tensor held = getHeldElements(value);
  if (!held || (tensor.type == BlockType::None && !isF32Tensor(value)))
    return refuse(node, "whose weights have none of its formats");
  tensor.pieces = {held};
  return tensor;
}

/// Returns the operands of `node` that are tensors of the file.
static ValueRange getStoredOperands(Operation *node) {
  if (isa<GatherOp>(node) && isFixed(node->getOperand(0)))
    return node->getOperands().take_front();
  if (isa<LayerNormOp>(node) ||
      (isa<MatMulOp>(node) && isFixed(node->getOperand(1))))
    return node->getOperands().drop_front();
  return {};
}

static Error addTensors(func::FuncOp network, Container &file) {
  QO_ASSIGN(Architecture model, Architecture::read(file));
  llvm::MapVector<std::string, StoredTensor, std::map<std::string, unsigned>>
      tensors;
  for (Operation &node : network.front()) {
    auto stack = node.getAttrOfType<StringAttr>(kStackAttr);
    StringRef stem = stack ? stack.getValue() : getNodeName(&node);
    for (auto [value, suffix] :
         llvm::zip(getStoredOperands(&node), std::array{".weight", ".bias"})) {
      QO_ASSIGN(StoredTensor tensor, describe(value, &node));
      tensor.name = (stem + suffix).str();
      if (stack) {
        tensor.shape.insert(tensor.shape.begin(), 1);
      } else if (stem.ends_with("_exps") && model.numExperts != 0) {
        tensor.shape[0] /= model.numExperts;
        tensor.shape.insert(tensor.shape.begin(), model.numExperts);
      }
      auto [entry, isNew] = tensors.try_emplace(tensor.name, tensor);
      if (StoredTensor &whole = entry->second; !isNew) {
        if (whole.type != tensor.type ||
            whole.pieces[0].getDesc() != tensor.pieces[0].getDesc())
          return makeError("GGUF gives all of '{0}' one format; select them "
                           "all in one override, as '{0}.*'",
                           stem);
        ++whole.shape[0];
        whole.pieces.append(tensor.pieces);
      }
    }
  }
  // Without a matrix of its own, the head reads the table.
  auto getData = [&](StringRef stem) -> const char * {
    auto *found = tensors.find((stem + ".weight").str());
    return found == tensors.end() ? nullptr : found->second.pieces[0].getData();
  };
  if (getData(kHead) == getData(kTable))
    tensors.erase((kHead + ".weight").str());
  for (StoredTensor &tensor : llvm::make_second_range(tensors))
    QO_TRY(file.addTensor(std::move(tensor)));
  return Error::success();
}

/// Returns the value before it was observed or rounded.
static Value getSource(Value value) {
  while (isa_and_nonnull<ObserveOp, RoundDynamicOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Whether two nodes compute the same, given the same tensors of the file.
/// `twins` maps our earlier values to theirs.
static bool isSameNode(Operation *ours, Operation *theirs,
                       const IRMapping &twins) {
  if (ours->getName() != theirs->getName() ||
      ours->getNumOperands() != theirs->getNumOperands())
    return false;
  // The only text that a node has is its name, which may differ.
  for (StringAttr key : ours->getName().getAttributeNames())
    if (Attribute needed = theirs->getAttr(key);
        needed != ours->getAttr(key) && !isa_and_nonnull<StringAttr>(needed))
      return false;
  for (auto [our, their] :
       llvm::zip_equal(ours->getOperands(), theirs->getOperands())) {
    if (llvm::is_contained(getStoredOperands(theirs), their))
      continue;
    Tensor given = getConstant(our), needed = getConstant(their);
    if (given && needed
            ? given.viewBytes() != needed.viewBytes()
            : twins.lookupOrNull(getSource(our)) != getSource(their))
      return false;
  }
  return true;
}

static Error checkIsSameGraph(func::FuncOp network, const Container &file) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(network.getLoc());
  QO_TRY(inContext("the graph is not that of its GGUF file",
                   buildDecoder(file, *module).takeError()));
  auto listNodes = [](func::FuncOp each) {
    return llvm::filter_to_vector(
        llvm::make_pointer_range(each.front()), [](Operation *op) {
          return !isa<ConstantOp, DecodeOp, RoundDynamicOp, ObserveOp>(op);
        });
  };
  func::FuncOp rebuilt = cantFail(findNetwork(*module));
  IRMapping twins;
  twins.map(network.getArguments(), rebuilt.getArguments());
  for (auto [ours, theirs] :
       llvm::zip(listNodes(network), listNodes(rebuilt))) {
    if (!isSameNode(ours, theirs, twins))
      return refuse(ours, "which differs from its architecture");
    twins.map(ours->getResults(), theirs->getResults());
  }
  return Error::success();
}

/// Records the format that most weights have, which other programs display.
static void describeFormats(Container &file) {
  std::map<BlockType, int64_t> counts;
  for (const StoredTensor &tensor : file.getTensors())
    if (tensor.type != BlockType::None)
      counts[tensor.type] += getNumElements(tensor.shape);
  if (counts.empty())
    return;
  file.setField(Field::ofInteger("general.quantization_version", 2));
  file.setField(Field::ofInteger(
      "general.file_type",
      getFileType(llvm::max_element(counts, llvm::less_second())->first)));
}

Error quantopt::checkCameFromGguf(ModuleOp module) {
  if (module->hasAttr(kGgufAttr))
    return Error::success();
  return makeError("only a model that was read from GGUF can be written as "
                   "GGUF; convert it with llama.cpp's convert_hf_to_gguf.py");
}

Error quantopt::exportGguf(ModuleOp module, raw_ostream &os) {
  QO_TRY(checkCameFromGguf(module));
  auto rest = module->getAttrOfType<ElementsAttr>(kGgufAttr);
  QO_ASSIGN(Tensor bytes, readElementsAttr(rest));
  QO_ASSIGN(Container file,
            inContext(kGgufAttr,
                      Container::parse(llvm::MemoryBuffer::getMemBufferCopy(
                          bytes.viewBytes()))));
  QO_ASSIGN(func::FuncOp network, findNetwork(module));
  QO_TRY(addTensors(network, file));
  QO_TRY(checkIsSameGraph(network, file));
  // A file that is only copied keeps its `general.file_type`.
  if (module->hasAttr(kStageAttr))
    describeFormats(file);
  file.write(os);
  return Error::success();
}
