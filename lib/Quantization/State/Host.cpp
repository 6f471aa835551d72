//===- Host.cpp - What the embedding program provides ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Host.h"

#include "mlir/IR/DialectInterface.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"

using namespace mlir;
using namespace quantopt;

namespace quantopt {
/// Ties a host's lifetime to that of a context.
struct HostInterface final : DialectInterface::Base<HostInterface> {
  explicit HostInterface(Dialect *dialect) : Base(dialect) {}
  Host host;
};
} // namespace quantopt

Host &Host::get(MLIRContext &context) {
  auto *dialect = context.getOrLoadDialect<net::NetDialect>();
  if (auto *existing = dialect->getRegisteredInterface<HostInterface>())
    return existing->host;
  return dialect->addInterface<HostInterface>().host;
}
