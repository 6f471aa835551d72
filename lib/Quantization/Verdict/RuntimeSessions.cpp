//===- RuntimeSessions.cpp - Both models in a real runtime ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verdict/RuntimeSessions.h"
#include "State/Parts.h"
#include "Verdict/Summary.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Memory.h"
#include "llvm/ADT/ScopeExit.h"
#include <algorithm>
#include <chrono>

using namespace mlir;
using namespace quantopt;

static const Host::Deployment &getDeployment(const QuantizeState &state) {
  return Host::get(*state.getModule().getContext()).deployment;
}

static Expected<std::optional<RuntimeSession>>
openModule(const QuantizeState &state, ModuleOp module,
           const ChosenRuntime &chosen, bool isOptimized) {
  // The runtime holds each weight several times over while it loads.
  trimHeap();
  llvm::scope_exit trim(trimHeap);
  // The writer will emit the same diagnostics again for the file that the user
  // gets.
  ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) {});
  std::optional<Expected<RuntimeSession>> session;
  consumeError(getDeployment(state).withFile(
      module, chosen.runtime, [&](RuntimeFile file) {
        file.isOptimized = isOptimized;
        session.emplace(chosen.runtime.open(file));
      }));
  if (!session)
    return std::nullopt;
  return std::move(*session);
}

Expected<std::optional<RuntimeSession>>
quantopt::openQuantized(QuantizeState &state, const ChosenRuntime &chosen,
                        bool isOptimized) {
  return openModule(state, state.getParts().subject.root, chosen, isOptimized);
}

static OwningOpRef<ModuleOp> copyFloatModule(QuantizeState &state) {
  // In the reference, equalization may have added ops, which would take time.
  const Subject &subject = state.getParts().subject;
  if (subject.origin)
    return subject.origin->getParts().subject.root.clone();
  OwningOpRef<ModuleOp> copy = ModuleOp(subject.root).clone();
  func::FuncOp network = cantFail(net::findNetwork(*copy));
  network.getBody().takeBody(
      OwningOpRef<func::FuncOp>(state.getReference()->clone())->getBody());
  return copy;
}

Expected<RuntimeSession> quantopt::openFloat(QuantizeState &state,
                                             const ChosenRuntime &chosen) {
  const QuantConfig &config = state.getConfig();
  if (const std::string &path = getDeployment(state).floatFile;
      hasExtension(path, chosen.runtime.extension) && config.inputs.empty() &&
      config.outputs.empty()) {
    llvm::scope_exit trim(trimHeap);
    return chosen.runtime.open({.path = path});
  }
  OwningOpRef<ModuleOp> module = copyFloatModule(state);
  // An opset that the runtime lacks is a fault of the quantized file alone.
  module->walk([](ModuleOp each) {
    if (auto keys = each->getAttrOfType<DictionaryAttr>(net::kConfigAttr)) {
      NamedAttrList kept(keys);
      kept.erase("opset");
      each->setAttr(net::kConfigAttr, kept.getDictionary(each.getContext()));
    }
  });
  QO_ASSIGN(std::optional<RuntimeSession> session,
            openModule(state, *module, chosen,
                       /*isOptimized=*/true));
  if (!session)
    return makeError("it cannot be written as a {0} file",
                     chosen.runtime.extension);
  return std::move(*session);
}

bool quantopt::hasRoomForSessions(QuantizeState &state) {
  // The job, the two sessions and the loading each take up to the float
  // weights' size, since a runtime may expand quantized ones.
  constexpr double kCopies = 5;
  return kCopies * countBytesBefore(state) <=
         static_cast<double>(getCurrentJob().limits.get(Limit::Memory));
}

Expected<double> quantopt::measureSpeed(const QuantizeState &state,
                                        const RuntimeSession &quantized,
                                        const RuntimeSession &floats,
                                        const Sample &sample) {
  constexpr double kShare = 0.03;
  constexpr double kLeastSeconds = 0.01;
  constexpr double kMostSeconds = 2;
  std::chrono::duration<double> spent =
      std::chrono::steady_clock::now() - getDeployment(state).start;
  QO_ASSIGN(std::vector<double> times,
            timeInTurn({quantized, floats}, sample,
                       std::clamp(kShare * spent.count(), kLeastSeconds,
                                  kMostSeconds)));
  return times[1] / times[0];
}
