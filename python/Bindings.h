//===- Bindings.h - What the bindings share ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_PYTHON_BINDINGS_H
#define QUANTOPT_PYTHON_BINDINGS_H

#include "quantopt/Support/InstalledRuntime.h"
#include "quantopt/Support/Quoting.h"
#include "quantopt/Support/Tensor.h"
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <stdexcept>

namespace quantopt::python {

namespace nb = nanobind;

/// Python sees this exception as `quant_opt.Error`.
struct Failure : std::runtime_error {
  using runtime_error::runtime_error;
};

inline void check(Error error) {
  if (error)
    throw Failure(escapeText(toString(std::move(error))));
}

template <typename T>
T check(Expected<T> value) {
  check(value.takeError());
  return std::move(*value);
}

/// Calls `work` without the GIL, and unwraps its result.
template <typename Work>
auto compute(Work work) {
  nb::gil_scoped_release release;
  return check(work());
}

/// Calls Python code with the GIL. An exception becomes an error, since none
/// may unwind through the library.
template <typename Result, typename Call>
Result callPython(Call call) {
  nb::gil_scoped_acquire acquire;
  try {
    return call();
  } catch (const std::exception &error) {
    return llvm::createStringError(error.what());
  }
}

using SharedObject = std::shared_ptr<nb::object>;

/// Wraps `object` so that any thread may drop the last reference.
inline SharedObject share(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object *held) {
            nb::gil_scoped_acquire acquire;
            delete held;
          }};
}

/// Works like `callPython`, but the error has only the exception's message,
/// without a traceback.
template <typename T, typename Call>
Expected<T> callBriefly(Call call) {
  return callPython<Expected<T>>([&]() -> Expected<T> {
    try {
      return call();
    } catch (const nb::python_error &error) {
      nb::str text(error.value());
      StringRef words = StringRef(text.c_str()).trim();
      return llvm::createStringError(
          words.empty() ? nb::repr(error.value()).c_str() : words);
    }
  });
}

/// Copies a NumPy array that is contiguous, and in native byte order.
Tensor toTensor(nb::handle array);
nb::object toArray(const Tensor &tensor);
nb::list toArrays(ArrayRef<Tensor> tensors);
/// Copies a dict of such arrays.
std::vector<NamedTensor> toTensors(nb::handle arrays);

/// This type mirrors `_arrays.Inputs`.
using Inputs = std::vector<std::tuple<std::string, std::vector<int64_t>, bool>>;
Inputs describe(ArrayRef<InputSpec> specs);

inline nb::bytes toBytes(StringRef bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}
inline StringRef toRef(const nb::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

/// Finds a runtime among the installed packages. Call it without the GIL.
Expected<InstalledRuntime> findInstalledRuntime(StringRef name);

void bindCalibration(nb::module_ &module);
void bindMedia(nb::module_ &module);
void bindModel(nb::module_ &module);

} // namespace quantopt::python

#endif // QUANTOPT_PYTHON_BINDINGS_H
