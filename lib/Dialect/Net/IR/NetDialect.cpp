//===- NetDialect.cpp - The net dialect -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/PlanAttrs.h"

#include "OpSupport.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#include "quantopt/Dialect/Net/IR/NetDialect.cpp.inc"
#include "quantopt/Dialect/Net/IR/NetEnums.cpp.inc"

static constexpr StringLiteral kNewerVersion =
    "the file is in a newer version of the net dialect's format; upgrade "
    "quant-opt";

namespace {

struct NetAsmInterface final : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  /// Lists of scales are long, and a type is printed at each use.
  AliasResult getAlias(Type type, raw_ostream &os) const override {
    if (isa<ShapedType>(type) || !isQuantized(type))
      return AliasResult::NoAlias;
    QuantParams params = getQuantParams(type);
    if (params.isPerTensor())
      return AliasResult::NoAlias;
    os << (params.type.bits == 32 ? "bias" : "weights");
    return AliasResult::OverridableAlias;
  }
};

struct NetVersion final : DialectVersion {
  explicit NetVersion(uint64_t number) : number(number) {}
  uint64_t number;
};

/// Bytecode stores attributes by position, so reading needs the version early.
struct NetBytecodeInterface final : BytecodeDialectInterface {
  explicit NetBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(NetDialect::kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version > NetDialect::kVersion) {
      reader.emitError(kNewerVersion);
      return nullptr;
    }
    return std::make_unique<NetVersion>(version);
  }
};

} // namespace

bool net::isVersionAtLeast(DialectBytecodeReader &reader, uint64_t version) {
  FailureOr<const DialectVersion *> stored =
      reader.getDialectVersion<NetDialect>();
  return succeeded(stored) &&
         static_cast<const NetVersion *>(*stored)->number >= version;
}

void NetDialect::initialize() {
  registerAttributes();
  registerBinaryOps();
  registerCompositeOps();
  registerCoreOps();
  registerEncodedOps();
  registerIndexOps();
  registerIntegerOps();
  registerLinearOps();
  registerNestedOps();
  registerRecurrentOps();
  registerShapeOps();
  registerSignalOps();
  registerSpatialOps();
  registerUnaryOps();
  addInterfaces<NetAsmInterface, NetBytecodeInterface>();
}

Operation *NetDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                           Type type, Location loc) {
  auto elements = dyn_cast<ElementsAttr>(value);
  return elements ? ConstantOp::create(builder, loc, type, elements) : nullptr;
}

static LogicalResult expect(bool holds, Operation *op, NamedAttribute attr,
                            StringRef what) {
  if (holds)
    return success();
  return op->emitError() << "attribute " << attr.getName() << " must be "
                         << what;
}

LogicalResult NetDialect::verifyOperationAttribute(Operation *op,
                                                   NamedAttribute attr) {
  StringRef name = attr.getName();
  Attribute value = attr.getValue();
  if (name == kVersionAttr) {
    auto version = dyn_cast<IntegerAttr>(value);
    if (version && version.getValue().sgt(kVersion))
      return op->emitError(kNewerVersion);
    return expect(version && version.getValue().isStrictlyPositive(), op, attr,
                  "a positive integer");
  }
  if (name == kSourceBytesAttr) {
    auto bytes = dyn_cast<IntegerAttr>(value);
    return expect(bytes && bytes.getValue().isNonNegative(), op, attr,
                  "a number of bytes");
  }
  if (name == kSourceTypeAttr) {
    auto type = dyn_cast<TypeAttr>(value);
    return expect(
        type && isa<Float32Type, Float16Type, BFloat16Type>(type.getValue()),
        op, attr, "f32, f16 or bf16");
  }
  if (name == kSqnrAttr)
    return expect(isa<DenseF32ArrayAttr>(value), op, attr, "an array of f32");
  if (llvm::is_contained({kSamplesAttr, kSourceAttr, kStageAttr, kTargetAttr,
                          kNameAttr, kBackendAttr, kFloatReasonAttr,
                          kLastStepAttr, kWrapsAttr, kStackAttr},
                         name))
    return expect(isa<StringAttr>(value), op, attr, "a string");
  if (llvm::is_contained(
          {kPrecisionAttr, kPlacementAttr, kScaleGroupsAttr, kSharedTableAttr},
          name))
    return verifyPlanAttribute(op, attr);
  if (llvm::is_contained(
          {kConfigAttr, kOnnxAttr, kLiteRtAttr, kParkedAttr, kOpenersAttr},
          name))
    return expect(isa<DictionaryAttr>(value), op, attr, "a dictionary");
  if (name == kDynamicAttr &&
      !(isa<MatMulOp, RecurrentOp>(op) && op->getNumOperands() != 0 &&
        getElementTypeOrSelf(op->getOperand(0)).isF32()))
    return op->emitError()
           << attr.getName()
           << " needs a matmul or a recurrent layer with an f32 input";
  if (llvm::is_contained({kAdapterAttr, kDynamicAttr, kExpandWeightsAttr,
                          kFitWeightsAttr, kEntryAttr, kSingleNodesAttr,
                          kRandomRangesAttr},
                         name))
    return expect(isa<UnitAttr>(value), op, attr, "without a value");
  if (name == kWitnessesAttr || name == kGgufAttr)
    return expect(isa<ElementsAttr>(value), op, attr, "a tensor of bytes");
  if (name == kMetadataAttr) {
    auto entries = dyn_cast<DictionaryAttr>(value);
    auto isText = [](NamedAttribute e) {
      return isa<StringAttr>(e.getValue());
    };
    return expect(entries && llvm::all_of(entries, isText), op, attr,
                  "a dictionary of strings");
  }
  return op->emitError() << "unknown attribute " << attr.getName();
}

static LogicalResult verifyPortAttribute(Operation *op, NamedAttribute attr) {
  if (attr.getName() == kNameAttr) {
    auto name = dyn_cast<StringAttr>(attr.getValue());
    return expect(name && !name.empty(), op, attr, "a non-empty string");
  }
  if (llvm::is_contained({kConfigAttr, kOnnxAttr, kLiteRtAttr}, attr.getName()))
    return expect(isa<DictionaryAttr>(attr.getValue()), op, attr,
                  "a dictionary");
  if (attr.getName() == kScaleAttr)
    return expect(isa<FloatAttr, DenseF32ArrayAttr>(attr.getValue()), op, attr,
                  "a float, or an array of f32");
  if (attr.getName() == kZeroPointAttr || attr.getName() == kScaleAxisAttr) {
    auto number = dyn_cast<IntegerAttr>(attr.getValue());
    return expect(number ? number.getType().isSignlessInteger() &&
                               number.getValue().isSignedIntN(32)
                         : attr.getName() == kZeroPointAttr &&
                               isa<DenseI32ArrayAttr>(attr.getValue()),
                  op, attr, "made of 32-bit integers");
  }
  if (attr.getName() == kDimsAttr) {
    auto dims = dyn_cast<ArrayAttr>(attr.getValue());
    return expect(
        dims && llvm::all_of(dims, llvm::IsaPred<StringAttr, IntegerAttr>), op,
        attr, "an array of extents and symbols");
  }
  return op->emitError() << "unknown attribute " << attr.getName();
}

LogicalResult NetDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                   unsigned,
                                                   NamedAttribute attr) {
  return verifyPortAttribute(op, attr);
}

LogicalResult NetDialect::verifyRegionResultAttribute(Operation *op, unsigned,
                                                      unsigned,
                                                      NamedAttribute attr) {
  return verifyPortAttribute(op, attr);
}
