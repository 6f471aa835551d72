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

/// What a run hands on to the nets that are nested in it.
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

/// Must be safe to call from several threads, each with its own frame.
using Kernel = std::function<Error(Frame)>;

/// The steps that run a network on inputs of fixed shapes, and where each
/// tensor lives. Immutable once built, and shared by all sessions.
struct Plan {
  enum class Storage : uint8_t {
    Input,
    Constant,
    /// At `offset` in the session's arena, which slots take turns to use.
    Arena,
    /// The memory of `root`, under another description.
    View,
    /// Allocated by its step, as its shape depends on data.
    Dynamic,
  };

  struct SlotInfo {
    Storage storage;
    TensorDesc desc;
    /// The slot that owns the memory: itself, unless this is a view.
    Slot root;
    size_t offset = 0;
  };

  struct Step {
    /// The op to blame for a failure.
    mlir::Operation *node;
    SmallVector<Slot, 4> uses;
    /// If unset, the step shows `uses[0]` to the hooks of `tensorName`.
    Kernel kernel;
    std::string tensorName;
    /// The dynamic slots that no later step uses.
    SmallVector<Slot, 0> releases;
  };

  std::vector<SlotInfo> slots;
  /// The frame that each run starts from, which holds the constants.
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
