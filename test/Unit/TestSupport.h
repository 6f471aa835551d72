//===- TestSupport.h - Helpers for tests without MLIR ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_TEST_UNIT_TESTSUPPORT_H
#define QUANTOPT_TEST_UNIT_TESTSUPPORT_H

#include "quantopt/Support/Tensor.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <random>

namespace quantopt {

inline void check(Error error) {
  if (error)
    ADD_FAILURE() << toString(std::move(error));
}

template <typename T>
T unwrap(Expected<T> value) {
  if (!value)
    throw std::runtime_error(toString(value.takeError()));
  return std::move(*value);
}

inline testing::AssertionResult failsWith(Error error, StringRef part) {
  std::string message = error ? toString(std::move(error)) : "success";
  if (StringRef(message).contains(part))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got: " << message;
}

template <typename T>
testing::AssertionResult failsWith(Expected<T> value, StringRef part) {
  return failsWith(value.takeError(), part);
}

inline Tensor floats(ArrayRef<float> values) {
  return Tensor::vectorOf(values);
}

inline Tensor makeNormal(ShapeRef shape, unsigned seed, float deviation = 1) {
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal(0, deviation);
  Tensor tensor({ElementType::F32, Shape(shape)});
  for (float &value : tensor.getValues<float>())
    value = normal(engine);
  return tensor;
}

/// Runs `test` once for each instruction set that this machine has.
template <typename Test>
void forEachTarget(Test test) {
  for (int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

} // namespace quantopt

#endif // QUANTOPT_TEST_UNIT_TESTSUPPORT_H
