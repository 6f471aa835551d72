//===- TosaOutlook.cpp - Whether a plan can end in TOSA -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Roles.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace quantopt;

static Error checkNode(Operation *op, const QuantizeState &state) {
  if (auto composite = dyn_cast<net::CompositeOp>(op);
      composite && composite.isOpaque())
    return makeError(
        "TOSA has no such op; cut it off with 'inputs' or 'outputs'");
  Placement::Kind kind = state.getPlacement(op).kind;
  // The conversion makes an embedding gather plain integers.
  if (!isEmbedding(op) &&
      (kind == Placement::Kind::WeightOnly || kind == Placement::Kind::Dynamic))
    return makeError("TOSA has no weight-only quantization; quantize the "
                     "activations too, with 'target=tosa'");
  if (kind != Placement::Kind::Quantized || !isa<net::WeightedOpInterface>(op))
    return Error::success();
  QuantScheme scheme =
      state.getNodeConfig(op->getResult(0)).getActivationScheme();
  if (scheme.qType.bits == 16 && !scheme.isSymmetric())
    return makeError("TOSA has no zero point for a 16-bit tensor; quantize "
                     "with 'target=tosa'");
  return Error::success();
}

Error quantopt::checkCanBecomeTosa(QuantizeState &state) {
  func::FuncOp network = state.getNetwork();
  for (auto [input, value] :
       llvm::zip_equal(net::getInputSpecs(network), network.getArguments()))
    if (!isStatic(input.shape) && !value.use_empty())
      return makeError("input '{0}': TOSA needs static shapes, not {1}; fix "
                       "the inputs with 'input_shapes'",
                       input.name, formatShape(input.shape));
  llvm::scope_exit clear([&] { state.clearPlan(); });
  QO_TRY(placeQuietly(state));
  for (Operation *op : net::getAllOps(state.getBody()))
    if (Error error = checkNode(op, state))
      return inContext(net::describeNode(op), std::move(error));
  return Error::success();
}
