//===- Generation.h - Samples from writing tokens ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_INTERPRETER_GENERATION_H
#define QUANTOPT_LIB_INTERPRETER_GENERATION_H

#include "Stepper.h"
#include "quantopt/Interpreter/States.h"

namespace quantopt {

/// Lets a decoder write its likeliest tokens, and keeps its inputs as samples.
class Generator {
public:
  /// Finds the other parts of the model beside `path`, if it needs any.
  static Expected<std::shared_ptr<Generator>>
  create(std::shared_ptr<Stepper> decoder, StringRef path,
         const StateOptions &options, const PartLoader &loadPart,
         mlir::MLIRContext &context);

  /// Returns the inputs of the encoder, if there is one.
  ArrayRef<InputSpec> getEncoderInputs() const;

  /// Whether `prompt` must be continued, as it is no full sample of the
  /// decoder.
  bool mustContinue(const Pool &prompt) const;

  Expected<std::vector<Sample>> generate(const Pool &prompt);

  void rest();

private:
  Error readSpecialTokens(StringRef path);
  Expected<Pool> encode(const Pool &prompt);
  Error write(Pool context, std::vector<int64_t> tokens,
              std::vector<Sample> &samples);

  std::shared_ptr<Stepper> decoder, encoder;
  /// This model runs the first step, if the decoder cannot start without a
  /// cache.
  std::shared_ptr<Stepper> opener;
  bool needsEncoder = false, needsOpener = false;
  std::vector<int64_t> startTokens, endTokens;
  /// These tokens must follow the start token, such as a choice of language.
  std::vector<int64_t> forcedTokens;
  int64_t numSteps = 0;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_INTERPRETER_GENERATION_H
