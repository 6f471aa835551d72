//===- Target.cpp - What a back end can run -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Target.h"

#include "quantopt/Support/Names.h"

using namespace quantopt;

const Target::OpSupport *Target::find(StringRef opName) const {
  auto found = ops.find(opName);
  return found == ops.end() ? nullptr : &found->second;
}

/// docs/Numerics.md tells what ONNX Runtime fuses, and so why these.
static Target describeOnnxRuntime() {
  Target target{"onnxruntime"};
  target.ops["net.conv"] = {.needsOneWeightZeroPoint = true};
  target.ops["net.conv_transpose"] = {.hasFloatResult = true};
  target.ops["net.matmul"] = {.hasFloatResult = true};
  for (const char *name :
       {"net.add", "net.avg_pool", "net.concat", "net.global_avg_pool",
        "net.leaky_relu", "net.mul", "net.sigmoid"})
    target.ops[name] = {};
  for (const char *name :
       {"net.depth_to_space", "net.expand", "net.flatten", "net.gather",
        "net.max_pool", "net.reshape", "net.resize", "net.slice", "net.squeeze",
        "net.transpose", "net.unsqueeze"})
    target.ops[name] = {.needsSharedScale = true};
  return target;
}

Expected<Target> Target::getBuiltIn(StringRef name) {
  Target target = describeOnnxRuntime();
  if (name.equals_insensitive(target.name))
    return target;
  return makeError("unknown target '{0}'{1}", name,
                   suggestNearest(name, StringRef(target.name)));
}
