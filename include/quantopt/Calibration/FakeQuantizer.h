//===- FakeQuantizer.h - Simulated rounding -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_FAKEQUANTIZER_H
#define QUANTOPT_CALIBRATION_FAKEQUANTIZER_H

#include "quantopt/Calibration/QuantScheme.h"

namespace quantopt {

/// Holds the step size and zero point of one named tensor, and simulates its
/// quantization. A `Calibrator` sets both parameters.
class FakeQuantizer {
public:
  /// Makes a quantizer with one step size for the whole tensor.
  FakeQuantizer(std::string tensorName, QuantScheme scheme)
      : tensorName(std::move(tensorName)),
        scheme(scheme.setLevel(QuantScheme::Level::Tensor)) {}
  /// Makes a quantizer with one step size for each of `channels` along `axis`.
  FakeQuantizer(std::string tensorName, QuantScheme scheme, size_t axis,
                int64_t channels)
      : tensorName(std::move(tensorName)),
        scheme(scheme.setLevel(QuantScheme::Level::Channel)), shape{channels},
        granularity{axis} {}

  const std::string &getTensorName() const { return tensorName; }
  const QuantScheme &getScheme() const { return scheme; }
  const Granularity &getGranularity() const { return granularity; }
  /// Returns the shape of the parameters: a scalar, or one for each channel.
  ShapeRef getShape() const { return shape; }

  bool isCalibrated() const { return !params.scales.empty(); }
  const QuantParams &getParams() const { return params; }

  /// Quantizes and dequantizes.
  Expected<Tensor> simulate(const Tensor &tensor) const;

private:
  friend class Calibrator;

  std::string tensorName;
  QuantScheme scheme;
  Shape shape;
  Granularity granularity;
  QuantParams params;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_FAKEQUANTIZER_H
