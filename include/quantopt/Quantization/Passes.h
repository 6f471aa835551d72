//===- Passes.h - The quantization passes ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_PASSES_H
#define QUANTOPT_QUANTIZATION_PASSES_H

#include "mlir/Pass/Pass.h"
#include "quantopt/Quantization/Config.h"
#include "quantopt/Support/Samples.h"
#include <map>

namespace quantopt {

/// Keys of the configuration, with their values spelled as in pass options.
using ConfigOptions = std::map<std::string, std::string>;

/// Reads "key=value key=value".
Expected<ConfigOptions> parseOptions(StringRef text);

/// Fails on a key that is no option.
Expected<std::vector<Setting>> toSettings(const ConfigOptions &options);

/// `--calibrate` with these options. `samples` takes the place of `data`.
Expected<std::unique_ptr<mlir::Pass>>
createCalibratePass(const ConfigOptions &options, SampleProvider samples);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "quantopt/Quantization/Passes.h.inc"

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_PASSES_H
