//===- BlockChain.h - Elementwise steps that run block by block -*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_INTERPRETER_BLOCKCHAIN_H
#define QUANTOPT_LIB_INTERPRETER_BLOCKCHAIN_H

#include "quantopt/Interpreter/PlanBuilder.h"

namespace quantopt {

/// Chains elementwise kernels whose results have one shape and layout. All of
/// them run on one block of the elements before the next, so intermediate
/// results stay in the cache, and threads can share the blocks.
class BlockChain {
public:
  /// A kernel reads the result of `chain` if that is set, and else `slot`.
  struct Operand {
    Slot slot;
    TensorDesc desc;
    const BlockChain *chain = nullptr;
  };

  /// Returns null if the result is too small for blocks, or if they would not
  /// be contiguous in each operand. No block divides `wholeAxis`.
  static std::shared_ptr<const BlockChain>
  create(ArrayRef<Operand> operands, const TensorDesc &desc,
         PlanBuilder::BlockKernel kernel, std::optional<size_t> wholeAxis);

  /// Returns the slots that `run` reads.
  ArrayRef<Slot> getReads() const { return reads; }

  Error run(const Frame &frame, const Tensor &result) const;

private:
  /// A source is one of the `reads`, or the result of an earlier stage.
  struct Source {
    bool isStage;
    size_t index;
  };
  struct Stage {
    PlanBuilder::BlockKernel kernel;
    SmallVector<Source, 2> sources;
    ElementType type;
  };

  Source absorb(const BlockChain &other);
  bool chooseBlocks();
  Error runBlocks(const Frame &frame, const Tensor &result, int64_t first,
                  int64_t end) const;

  TensorDesc desc;
  SmallVector<Slot> reads;
  /// These describe the `reads` with the rank and the layout of the result.
  std::vector<TensorDesc> readDescs;
  std::vector<Stage> stages;
  SmallVector<size_t, 1> wholeAxes;

  /// The axes are listed from slowest to fastest in memory.
  Shape order;
  /// All blocks have this shape, except at the ends of the tensor.
  Shape block;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_INTERPRETER_BLOCKCHAIN_H
