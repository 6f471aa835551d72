//===- LiteRtOps.h - What both conversions know of LiteRT's ops -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_LITERTOPS_H
#define QUANTOPT_LIB_CONVERSION_LITERTOPS_H

#include "quantopt/Kernels/Elementwise.h"

#include "llvm/ADT/StringRef.h"

namespace quantopt::litert {

/// An elementwise op that takes the same operands in both forms.
struct SameOp {
  StringRef net, litert;
};

inline constexpr SameOp kUnaryOps[] = {{"net.abs", "ABS"},
                                       {"net.ceil", "CEIL"},
                                       {"net.cos", "COS"},
                                       {"net.elu", "ELU"},
                                       {"net.exp", "EXP"},
                                       {"net.floor", "FLOOR"},
                                       {"net.hard_swish", "HARD_SWISH"},
                                       {"net.log", "LOG"},
                                       {"net.neg", "NEG"},
                                       {"net.round", "ROUND"},
                                       {"net.sigmoid", "LOGISTIC"},
                                       {"net.sign", "SIGN"},
                                       {"net.sin", "SIN"},
                                       {"net.sqrt", "SQRT"},
                                       {"net.tanh", "TANH"}};

inline constexpr SameOp kBinaryOps[] = {
    {"net.add", "ADD"},     {"net.div", "DIV"},       {"net.max", "MAXIMUM"},
    {"net.min", "MINIMUM"}, {"net.mod", "FLOOR_MOD"}, {"net.mul", "MUL"},
    {"net.pow", "POW"},     {"net.prelu", "PRELU"},   {"net.sub", "SUB"}};

/// By `net::Predicate`, and by `net::ReduceKind`.
inline constexpr StringRef kComparisons[] = {"EQUAL", "NOT_EQUAL", "LESS",
                                             "LESS_EQUAL"};
inline constexpr StringRef kReductions[] = {"SUM", "MEAN", "REDUCE_MIN",
                                            "REDUCE_MAX", "REDUCE_PROD"};

inline constexpr StringRef kActivationOption = "fused_activation_function";
/// By the value of that option, whose next value is tanh.
inline constexpr Clamp kActivations[] = {{}, {.min = 0}, {-1, 1}, {0, 6}};

inline constexpr int64_t kSamePadding = 0, kValidPadding = 1;
inline constexpr int64_t kInt32Type = 2, kInt64Type = 4;

inline constexpr int64_t kToChannelsFirst[] = {0, 3, 1, 2},
                         kToChannelsLast[] = {0, 2, 3, 1};

} // namespace quantopt::litert

#endif // QUANTOPT_LIB_CONVERSION_LITERTOPS_H
