//===- LiteRtOps.h - What both conversions know of LiteRT's ops -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_LITERTOPS_H
#define QUANTOPT_LIB_CONVERSION_LITERTOPS_H

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Kernels/Elementwise.h"

#include "llvm/ADT/StringRef.h"

namespace quantopt::litert {

/// An elementwise op that takes the same operands in both forms.
struct SameOp {
  StringRef net, litert;
};

template <typename Op>
constexpr SameOp pairWith(StringRef litert) {
  return {Op::getOperationName(), litert};
}

inline constexpr SameOp kUnaryOps[] = {pairWith<net::AbsOp>("ABS"),
                                       pairWith<net::CeilOp>("CEIL"),
                                       pairWith<net::CosOp>("COS"),
                                       pairWith<net::EluOp>("ELU"),
                                       pairWith<net::ExpOp>("EXP"),
                                       pairWith<net::FloorOp>("FLOOR"),
                                       pairWith<net::HardSwishOp>("HARD_SWISH"),
                                       pairWith<net::LogOp>("LOG"),
                                       pairWith<net::NegOp>("NEG"),
                                       pairWith<net::RoundOp>("ROUND"),
                                       pairWith<net::SigmoidOp>("LOGISTIC"),
                                       pairWith<net::SignOp>("SIGN"),
                                       pairWith<net::SinOp>("SIN"),
                                       pairWith<net::SqrtOp>("SQRT"),
                                       pairWith<net::TanhOp>("TANH")};

inline constexpr SameOp kBinaryOps[] = {
    pairWith<net::AddOp>("ADD"),       pairWith<net::DivOp>("DIV"),
    pairWith<net::MaxOp>("MAXIMUM"),   pairWith<net::MinOp>("MINIMUM"),
    pairWith<net::ModOp>("FLOOR_MOD"), pairWith<net::MulOp>("MUL"),
    pairWith<net::PowOp>("POW"),       pairWith<net::PReluOp>("PRELU"),
    pairWith<net::SubOp>("SUB")};

/// `net::Predicate` indexes the first table, and `net::ReduceKind` the second.
inline constexpr StringRef kComparisons[] = {"EQUAL", "NOT_EQUAL", "LESS",
                                             "LESS_EQUAL"};
inline constexpr StringRef kReductions[] = {"SUM", "MEAN", "REDUCE_MIN",
                                            "REDUCE_MAX", "REDUCE_PROD"};

inline constexpr StringRef kActivationOption = "fused_activation_function";
/// The option's value indexes this table. The value just past its end means
/// tanh.
inline constexpr Clamp kActivations[] = {{}, {.min = 0}, {-1, 1}, {0, 6}};

inline constexpr int64_t kSamePadding = 0, kValidPadding = 1;
inline constexpr int64_t kInt32Type = 2, kInt64Type = 4;

inline constexpr int64_t kToChannelsFirst[] = {0, 3, 1, 2},
                         kToChannelsLast[] = {0, 2, 3, 1};

} // namespace quantopt::litert

#endif // QUANTOPT_LIB_CONVERSION_LITERTOPS_H
