//===- LiteRtFilters.h - The weights and the bias of LiteRT's layers ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_LITERTFILTERS_H
#define QUANTOPT_LIB_CONVERSION_LITERTFILTERS_H

#include "LiteRtBuilder.h"

namespace quantopt::litert {

/// The weights of a layer. Quantized weights of up to 8 bits keep their
/// integers.
class Filter {
public:
  /// Any scales for each channel must run along `axis`.
  Filter(mlir::Value weights, size_t axis, LiteRtBuilder &file);
  Filter(Placed elements, std::optional<QuantParams> params)
      : elements(std::move(elements)), params(std::move(params)) {}

  /// Returns the weights with their scales along `axis`. Unless the kernel
  /// `readsIntegers`, LiteRT turns them into floats when it loads the model.
  mlir::Value finish(size_t axis, bool readsIntegers,
                     LiteRtBuilder &file) const;

  /// Whether a layer with these weights, whose bias is operand 2, has a kernel
  /// on integers.
  bool suitsIntegerKernel(mlir::Operation *layer) const;

  /// Returns a bias for `count` channels, of zeros if `bias` is null. It is
  /// quantized if `input` is.
  mlir::Value createBias(mlir::Value bias, int64_t count, mlir::Value input,
                         LiteRtBuilder &file) const;

  Placed elements;
  std::optional<QuantParams> params;
  /// Whether the file stores the weights as f16.
  bool isHalved = false;
};

} // namespace quantopt::litert

#endif // QUANTOPT_LIB_CONVERSION_LITERTFILTERS_H
