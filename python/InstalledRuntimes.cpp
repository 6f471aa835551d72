//===- InstalledRuntimes.cpp - The runtimes that Python can import --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include <memory>

using namespace quantopt;
using namespace quantopt::python;

using SharedObject = std::shared_ptr<nb::object>;

/// Any thread may drop the last reference.
static SharedObject share(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object *held) {
            nb::gil_scoped_acquire acquire;
            delete held;
          }};
}

/// As `callPython`, but the error has the exception's own words, and no
/// traceback.
template <typename T, typename Call>
static Expected<T> callRuntime(Call call) {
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

static nb::list toArrays(const Sample &sample) {
  nb::list arrays;
  for (const Tensor &input : sample)
    arrays.append(toArray(input));
  return arrays;
}

/// `session` is an `_installed.Session`.
static RuntimeSession toSession(const SharedObject &session) {
  auto run = [session](const Sample &sample) {
    return callRuntime<std::vector<Tensor>>([&] {
      std::vector<Tensor> outputs;
      for (nb::handle array : session->attr("run")(toArrays(sample)))
        outputs.push_back(toTensor(array));
      return outputs;
    });
  };
  auto time = [session](const Sample &sample) {
    return callRuntime<double>([&] {
      return nb::cast<double>(session->attr("time")(toArrays(sample)));
    });
  };
  return {run, time};
}

Expected<InstalledRuntime> python::findInstalledRuntime(StringRef name) {
  return callRuntime<InstalledRuntime>([&] {
    SharedObject runtime = share(
        nb::module_::import_("quant_opt._installed").attr("find")(name.str()));
    auto open = [runtime](const RuntimeFile &file) {
      return callRuntime<RuntimeSession>([&] {
        nb::object model = file.path.empty() ? nb::object(toBytes(file.bytes))
                                             : nb::cast(file.path.str());
        return toSession(share(runtime->attr("open")(model, file.isOptimized)));
      });
    };
    return InstalledRuntime{
        name.str(), nb::cast<std::string>(runtime->attr("title")),
        nb::cast<std::string>(runtime->attr("version")), open};
  });
}
