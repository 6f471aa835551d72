//===- States.h - Samples for models with state -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_STATES_H
#define QUANTOPT_INTERPRETER_STATES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Support/SampleFiles.h"

namespace quantopt {

/// Reads another part of a model, such as its encoder.
using PartLoader = std::function<Expected<mlir::OwningOpRef<mlir::ModuleOp>>(
    StringRef path, mlir::MLIRContext &)>;

/// An output whose value an input takes in the next step.
struct StateLink {
  unsigned output, input;
};

/// Finds the states of `network` by their usual names and by `links`, each of
/// which is "OUTPUT:INPUT". They are in the order of the inputs.
Expected<SmallVector<StateLink>> findStateLinks(mlir::func::FuncOp network,
                                                ArrayRef<std::string> links);

class Stepper;

/// Lets a decoder with a cache write its likeliest tokens.
class Writer {
public:
  explicit Writer(mlir::func::FuncOp decoder) : decoder(decoder) {}

  /// Generates up to `numSteps` steps after `start`, and passes each to
  /// `consume`. It ends early once a token repeats, as the end token does.
  Error goOn(const Sample &start, size_t numSteps,
             llvm::function_ref<void(const Sample &)> consume);

private:
  mlir::func::FuncOp decoder;
  std::shared_ptr<Stepper> stepper;
};

/// Opens samples, and fills in the inputs that follow from the model: a
/// decoder's masks, positions and caches, the state that one frame leaves for
/// the next, and the tokens that an encoder and its decoder write. It keeps a
/// copy of `network`, whose inputs are `inputs`. docs/LanguageModels.md has the
/// names that it knows.
Expected<SampleSourcePtr> openWithStates(const SampleProvider &open,
                                         mlir::func::FuncOp network,
                                         ArrayRef<InputSpec> inputs,
                                         const StateOptions &options,
                                         const PartLoader &loadPart);

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_STATES_H
