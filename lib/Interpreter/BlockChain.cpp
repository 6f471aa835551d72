//===- BlockChain.cpp - Elementwise steps that run block by block ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "BlockChain.h"

#include "quantopt/Support/Parallel.h"

using namespace quantopt;

/// A few blocks of floats fit the L2 cache of any CPU.
static constexpr int64_t kBlockElements = 1 << 14;

std::shared_ptr<const BlockChain>
BlockChain::create(ArrayRef<Operand> operands, const TensorDesc &desc,
                   PlanBuilder::BlockKernel kernel,
                   std::optional<size_t> wholeAxis) {
  if (desc.getNumElements() <= 2 * kBlockElements)
    return nullptr;
  auto chain = std::make_shared<BlockChain>();
  chain->desc = desc;
  Stage stage{std::move(kernel), {}, desc.elementType};
  for (const Operand &operand : operands) {
    if (operand.chain && operand.desc.with(desc.elementType) == desc) {
      stage.sources.push_back(chain->absorb(*operand.chain));
      continue;
    }
    TensorDesc read{operand.desc.elementType,
                    expandToRank(operand.desc.shape, desc.getRank()),
                    desc.layout};
    for (auto [given, needed] :
         llvm::zip_equal(operand.desc.getBroadcastStrides(desc.getRank()),
                         read.getBroadcastStrides(desc.getRank())))
      if (given != needed)
        return nullptr;
    stage.sources.push_back({false, chain->reads.size()});
    chain->reads.push_back(operand.slot);
    chain->readDescs.push_back(std::move(read));
  }
  chain->stages.push_back(std::move(stage));
  if (wholeAxis)
    chain->wholeAxes.push_back(*wholeAxis);
  return chain->chooseBlocks() ? chain : nullptr;
}

BlockChain::Source BlockChain::absorb(const BlockChain &other) {
  size_t numStages = stages.size();
  for (const Stage &stage : other.stages)
    for (Source &source : stages.emplace_back(stage).sources)
      source.index += source.isStage ? numStages : reads.size();
  llvm::append_range(reads, other.reads);
  llvm::append_range(readDescs, other.readDescs);
  llvm::append_range(wholeAxes, other.wholeAxes);
  return {true, stages.size() - 1};
}

/// A block takes the fastest axes whole, a part of the next, and one index of
/// each of the others.
bool BlockChain::chooseBlocks() {
  order = desc.getMemoryOrder();
  // A single kernel has no intermediate results, so its blocks serve only to
  // share the work among threads.
  int64_t room = stages.size() == 1 ? 8 * kBlockElements : kBlockElements;
  block = desc.shape;
  for (int64_t axis : order) {
    if (llvm::is_contained(wholeAxes, static_cast<size_t>(axis)))
      break;
    block[axis] = 1;
    int64_t inner = getNumElements(block);
    block[axis] = std::clamp<int64_t>(room / inner, 1, desc.shape[axis]);
    if (inner <= room)
      break;
  }
  return getNumElements(block) <= 16 * kBlockElements;
}

Error BlockChain::runBlocks(const Frame &frame, const Tensor &result,
                            int64_t first, int64_t end) const {
  auto buffers =
      llvm::map_to_vector(llvm::drop_end(stages), [&](const Stage &stage) {
        return Tensor({stage.type, block});
      });
  Shape start(block.size()), shape(block.size());
  auto view = [&](const Tensor &tensor, TensorDesc whole) {
    int64_t offset = 0;
    int64_t stride = 1;
    for (int64_t axis : llvm::reverse(order)) {
      int64_t extent = whole.shape[axis];
      if (extent != 1) {
        offset += start[axis] * stride;
        whole.shape[axis] = shape[axis];
      }
      stride *= extent;
    }
    const char *data =
        tensor.getData() + offset * getByteWidth(whole.elementType);
    return Tensor::borrow(std::move(whole), data);
  };
  auto viewBuffer = [&](size_t index) {
    return Tensor::borrow({stages[index].type, shape, desc.layout},
                          buffers[index].getData());
  };

  SmallVector<Tensor, 3> operands;
  for (int64_t index = first; index < end; ++index) {
    int64_t rest = index;
    for (int64_t axis : llvm::reverse(order)) {
      int64_t count = llvm::divideCeilSigned(desc.shape[axis], block[axis]);
      start[axis] = rest % count * block[axis];
      shape[axis] = std::min(block[axis], desc.shape[axis] - start[axis]);
      rest /= count;
    }
    for (auto [at, stage] : llvm::enumerate(stages)) {
      operands.clear();
      for (auto [isStage, source] : stage.sources)
        operands.push_back(isStage
                               ? viewBuffer(source)
                               : view(frame[reads[source]], readDescs[source]));
      QO_TRY(stage.kernel(operands, at < buffers.size() ? viewBuffer(at)
                                                        : view(result, desc)));
    }
  }
  return Error::success();
}

Error BlockChain::run(const Frame &frame, const Tensor &result) const {
  int64_t count = 1;
  for (auto [extent, size] : llvm::zip_equal(desc.shape, block))
    count *= llvm::divideCeilSigned(extent, size);
  return tryShareRange(count, getNumElements(block),
                       [&](int64_t first, int64_t end) {
                         return runBlocks(frame, result, first, end);
                       });
}
