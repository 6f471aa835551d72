//===- ChipLimits.cpp - What a chip takes of TOSA -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversions.h"
#include "quantopt/Quantization/Target.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Returns the kernel shape of a convolution or a pool, and an empty shape for
/// other ops.
static ShapeRef getKernel(Operation *op) {
  if (auto kernel = op->getAttrOfType<DenseI64ArrayAttr>("kernel"))
    return kernel;
  if (!op->hasAttr("stride"))
    return {};
  ShapeRef filters = getTensorType(op->getOperand(1)).getShape();
  return op->getName().stripDialect() == "depthwise_conv2d"
             ? filters.take_front(2)
             : filters.drop_front().drop_back();
}

static std::string explainExcess(Operation *op,
                                 const Target::TosaSupport &support) {
  std::string text;
  auto check = [&](StringRef what, int64_t amount,
                   std::optional<int64_t> limit) {
    if (limit && amount > *limit)
      text = llvm::formatv("{0} takes {1} of at most {2}, not {3}",
                           op->getName(), what, *limit, amount);
  };
  if (auto strides = op->getAttrOfType<DenseI64ArrayAttr>("stride"))
    check("a stride", *llvm::max_element(strides.asArrayRef().take_back(2)),
          support.maxStride);
  if (ShapeRef kernel = getKernel(op); !kernel.empty()) {
    check("a kernel height", kernel.take_back(2)[0], support.maxKernelHeight);
    check("a kernel area", getNumElements(kernel.take_back(2)),
          support.maxKernelArea);
    check("a kernel depth", getNumElements(kernel.drop_back(2)),
          support.maxKernelDepth);
  }
  if (auto axis = op->getAttrOfType<IntegerAttr>("axis"))
    check("an extent",
          getTensorType(op->getOperand(0)).getDimSize(axis.getInt()),
          support.maxExtent);
  return text;
}

std::string quantopt::explainUnsupported(Operation *op, const Target &target) {
  if (op->getNumOperands() == 0 || op->hasTrait<OpTrait::IsTerminator>())
    return "";
  auto holdsFloats = [](Type type) {
    return isa<FloatType>(getElementTypeOrSelf(type));
  };
  if (!target.hasFloats && op->getName().getDialectNamespace() != "tosa")
    return "it is no TOSA op";
  if (!target.hasFloats && (llvm::any_of(op->getOperandTypes(), holdsFloats) ||
                            llvm::any_of(op->getResultTypes(), holdsFloats)))
    return "it computes in float";
  StringRef name = op->getName().getStringRef();
  if (!target.getTosaOp(name).exists)
    return llvm::formatv("the chip has no {0}", name);
  Type type = getElementTypeOrSelf(op->getOperand(0));
  if (type.isIntOrFloat() &&
      !target.hasTosaOp(name, type.getIntOrFloatBitWidth()))
    return llvm::formatv("the chip has no {0} on {1}", name, type);
  return target.tosaOps.contains(name)
             ? explainExcess(op, target.getTosaOp(name))
             : "";
}
