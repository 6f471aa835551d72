//===- InstalledRuntimes.cpp - The runtimes that Python can import --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"

using namespace quantopt;
using namespace quantopt::python;

/// `session` is an `_installed.Session`.
static RuntimeSession toSession(const SharedObject &session) {
  auto run = [session](const Sample &sample) {
    return callBriefly<std::vector<Tensor>>([&] {
      std::vector<Tensor> outputs;
      for (nb::handle array : session->attr("run")(toArrays(sample)))
        outputs.push_back(toTensor(array));
      return outputs;
    });
  };
  auto time = [session](const Sample &sample) {
    return callBriefly<double>([&] {
      return nb::cast<double>(session->attr("time")(toArrays(sample)));
    });
  };
  return {run, time};
}

Expected<InstalledRuntime> python::findInstalledRuntime(StringRef name) {
  return callBriefly<InstalledRuntime>([&] {
    SharedObject runtime = share(
        nb::module_::import_("quant_opt._installed").attr("find")(name.str()));
    auto open = [runtime](const RuntimeFile &file) {
      return callBriefly<RuntimeSession>([&] {
        nb::object model = file.path.empty() ? nb::object(toBytes(file.bytes))
                                             : nb::cast(file.path.str());
        return toSession(share(runtime->attr("open")(model, file.isOptimized)));
      });
    };
    return InstalledRuntime{
        name.str(), nb::cast<std::string>(runtime->attr("title")),
        nb::cast<std::string>(runtime->attr("version")), open,
        nb::cast<std::string>(runtime->attr("extension"))};
  });
}
