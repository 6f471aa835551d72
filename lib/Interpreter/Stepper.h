//===- Stepper.h - Runs a model with state, step by step --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_INTERPRETER_STEPPER_H
#define QUANTOPT_LIB_INTERPRETER_STEPPER_H

#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Support/Samples.h"

#include "llvm/ADT/StringMap.h"

namespace quantopt {

/// Maps the names of inputs to the tensors that are known at one step.
using Pool = llvm::StringMap<Tensor>;

inline constexpr StringRef kTokensInput = "input_ids";
inline constexpr StringRef kMaskInput = "attention_mask";
inline constexpr StringRef kEncodedInput = "encoder_hidden_states";
inline constexpr StringRef kBranchInput = "use_cache_branch";

/// One network, and the outputs that feed its inputs.
class Stepper {
public:
  /// Each of `links` is "OUTPUT:INPUT". The usual names need none.
  static Expected<std::shared_ptr<Stepper>> create(mlir::func::FuncOp network,
                                                   ArrayRef<InputSpec> inputs,
                                                   ArrayRef<std::string> links);

  const InputSpec *findInput(StringRef name) const;

  /// Whether `complete` can fill in `input` by itself.
  bool isImplied(const InputSpec &input) const;

  /// Fills in what `pool` lacks. States start as zeros, and caches empty.
  Expected<Sample> complete(const Pool &pool) const;

  /// Computes the states and the main output. The other outputs stay empty.
  Expected<std::vector<NamedTensor>> run(const Sample &sample,
                                         const RunInfo &info = {});

  /// Puts the states among `results` into `pool`.
  void takeStates(ArrayRef<NamedTensor> results, Pool &pool) const;

  /// Frees the packed weights, until the next run.
  void rest();

  std::vector<InputSpec> inputs;
  /// Maps each input that is a state to the name of the output that feeds it.
  llvm::StringMap<std::string> feeders;
  /// Besides the states, the next step depends only on the output at this
  /// index: the scores of a decoder, or the result of an encoder.
  std::optional<size_t> mainOutput;
  /// Whether the network is a decoder, whose mask and positions can be filled
  /// in.
  bool readsTokens = false;
  /// Whether the network is a text encoder, of which only the mask is filled
  /// in.
  bool encodesTokens = false;

private:
  Error addLink(StringRef link);
  void findUsualLinks();
  Expected<Tensor> startState(const InputSpec &input, int64_t batch) const;
  bool grows(const InputSpec &cache) const;
  Error describeTokens(Pool &pool) const;
  NodeSet findUnneeded() const;

  mlir::OwningOpRef<mlir::func::FuncOp> network;
  std::vector<std::string> outputNames;
  std::unique_ptr<Interpreter> interpreter;
  std::optional<Session> session;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_INTERPRETER_STEPPER_H
