//===- Fuzzing.h - What the fuzzers share -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TEST_FUZZ_FUZZING_H
#define QUANTOPT_TEST_FUZZ_FUZZING_H

#include "quantopt/Support/Error.h"

#include <cstdint>
#include <random>
#include <string>

// libFuzzer's interface.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed);
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);
// NOLINTEND(readability-identifier-naming)

namespace mlir {
class MLIRContext;
class ModuleOp;
} // namespace mlir

namespace quantopt::fuzz {

/// Tries one input, under small limits. Each fuzzer defines this function.
void tryInput(StringRef bytes);

/// Drops any error, since a fuzzer looks for crashes and not for refusals.
template <typename T>
std::optional<T> accept(Expected<T> value) {
  return llvm::expectedToOptional(std::move(value));
}

/// Returns a path that holds `bytes` until the next call.
std::string toFile(StringRef bytes);

/// Returns a context that prints no diagnostics. It is replaced now and then,
/// since a context never frees memory.
mlir::MLIRContext &getContext();

/// Runs the module, and takes copies through each pass and format. Aborts if a
/// step that succeeds leaves invalid IR.
void exercise(mlir::ModuleOp module, ArrayRef<std::string> configs = {});

class Random {
public:
  explicit Random(unsigned seed) : engine(seed) {}

  size_t below(size_t count) { return engine() % count; }
  template <typename Range>
  auto &pick(Range &&range) {
    return range[below(std::size(range))];
  }
  /// Returns a small integer, or sometimes one at the limit of a type.
  int64_t getInteger();

private:
  std::mt19937 engine;
};

/// Implements a custom mutator, which leaves some of the turns to libFuzzer.
size_t mutateWith(llvm::function_ref<std::string(StringRef, Random &)> mutate,
                  uint8_t *data, size_t size, size_t maxSize, unsigned seed);

} // namespace quantopt::fuzz

#endif // QUANTOPT_TEST_FUZZ_FUZZING_H
