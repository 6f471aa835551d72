//===- Plan.h - A network prepared for input shapes -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_PLAN_H
#define QUANTOPT_INTERPRETER_PLAN_H

#include "quantopt/Support/Tensor.h"

#include "quantopt/Support/Hooks.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include <functional>

namespace mlir {
class Operation;
} // namespace mlir

namespace quantopt {

/// Names one of a plan's tensors.
struct Slot {
  unsigned index = 0;
};

/// The stored elements of the results of a node or a net.
using Results = SmallVector<Tensor, 1>;

/// Holds what a run passes to the nets that are nested in it.
struct RunContext {
  const HookRegistry *hooks = nullptr;
  RunInfo info;
};

/// The tensors of one run.
class Frame {
public:
  Frame(llvm::MutableArrayRef<Tensor> tensors, const RunContext &context)
      : tensors(tensors), context(context) {}

  const RunContext &getContext() const { return context; }
  SmallVector<Tensor> read(ArrayRef<Slot> slots) const {
    return llvm::map_to_vector(slots, [&](Slot slot) { return (*this)[slot]; });
  }

  Tensor &operator[](Slot slot) const { return tensors[slot.index]; }
  float *getFloats(Slot slot) const { return (*this)[slot].getData<float>(); }

private:
  llvm::MutableArrayRef<Tensor> tensors;
  const RunContext &context;
};

/// A kernel must be safe to call from several threads, each with its own frame.
using Kernel = std::function<Error(Frame)>;

/// The steps that run a network on inputs of fixed shapes, and where each
/// tensor lives. A plan is immutable once built, and is shared by all sessions.
struct Plan {
  enum class Storage : uint8_t {
    Input,
    Constant,
    /// The slot lies at `offset` in the session's arena, which slots share.
    Arena,
    /// The slot is the memory of `root`, with another shape or layout.
    View,
    /// The slot's step allocates it, because its shape depends on data.
    Dynamic,
  };

  struct SlotInfo {
    Storage storage;
    TensorDesc desc;
    /// This slot owns the memory. Only a view has another slot as its root.
    Slot root;
    size_t offset = 0;
  };

  struct Step {
    /// An error message names this op.
    mlir::Operation *node;
    SmallVector<Slot, 4> uses;
    /// A step without a kernel passes `uses[0]` to the hooks of `tensorName`.
    Kernel kernel;
    std::string tensorName;
    /// These dynamic slots are freed after the step, which is their last use.
    SmallVector<Slot, 0> releases;
  };

  std::vector<SlotInfo> slots;
  /// Each run starts from this frame, which holds only the constants.
  std::vector<Tensor> constants;
  std::vector<Step> steps;
  SmallVector<Slot> inputs;
  SmallVector<Slot> outputs;
  size_t arenaSize = 0;

  /// Places the arena's slots so that those alive together do not overlap, and
  /// drops the constants that no step uses.
  void assignStorage();
};

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_PLAN_H
