//===- NetOps.td - All ops, for the reference -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NETOPS_TD
#define QUANTOPT_DIALECT_NET_IR_NETOPS_TD

include "quantopt/Dialect/Net/IR/BinaryOps.td"
include "quantopt/Dialect/Net/IR/CompositeOps.td"
include "quantopt/Dialect/Net/IR/CoreOps.td"
include "quantopt/Dialect/Net/IR/EncodedOps.td"
include "quantopt/Dialect/Net/IR/IndexOps.td"
include "quantopt/Dialect/Net/IR/IntegerOps.td"
include "quantopt/Dialect/Net/IR/LinearOps.td"
include "quantopt/Dialect/Net/IR/NestedOps.td"
include "quantopt/Dialect/Net/IR/PlanAttrs.td"
include "quantopt/Dialect/Net/IR/RecurrentOps.td"
include "quantopt/Dialect/Net/IR/ShapeOps.td"
include "quantopt/Dialect/Net/IR/SignalOps.td"
include "quantopt/Dialect/Net/IR/SpatialOps.td"
include "quantopt/Dialect/Net/IR/UnaryOps.td"

#endif // QUANTOPT_DIALECT_NET_IR_NETOPS_TD
