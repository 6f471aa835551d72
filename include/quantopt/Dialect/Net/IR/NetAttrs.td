//===- NetAttrs.td - All attributes, for their one parser -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NETATTRS_TD
#define QUANTOPT_DIALECT_NET_IR_NETATTRS_TD

include "quantopt/Dialect/Net/IR/EncodingAttr.td"
include "quantopt/Dialect/Net/IR/PlanAttrs.td"

#endif // QUANTOPT_DIALECT_NET_IR_NETATTRS_TD
