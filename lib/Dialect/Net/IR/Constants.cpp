//===- Constants.cpp - Tensors as attributes ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Constants.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Support/Limits.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace quantopt;

/// Constants up to this size are printed in place.
static constexpr int64_t kMaxInlineElements = 16;

static std::string makeResourceKey(const Twine &name) {
  std::string key = name.str();
  for (char &c : key)
    if (!llvm::isAlnum(c) && c != '.')
      c = '_';
  return key.empty() || !llvm::isAlpha(key.front()) ? "c" + key : key;
}

ElementsAttr net::makeElementsAttr(MLIRContext *context, const Tensor &tensor,
                                   const Twine &name) {
  Tensor plain = tensor.convertTo(Layout::RowMajor);
  auto type = RankedTensorType::get(
      plain.getShape(), net::getPlainType(context, plain.getElementType()));
  if (plain.getElementType() == ElementType::Bool)
    return DenseElementsAttr::get(type,
                                  ArrayRef<bool>(plain.getValues<bool>()));
  if (plain.getNumElements() <= kMaxInlineElements)
    return DenseElementsAttr::getFromRawBuffer(type, plain.getBytes());
  AsmResourceBlob blob(
      plain.getBytes(), getByteWidth(plain.getElementType()),
      [owner = plain](void *, size_t, size_t) {}, /*dataIsMutable=*/false);
  return DenseResourceElementsAttr::get(type, makeResourceKey(name),
                                        std::move(blob));
}

static TensorDesc describe(ElementsAttr attr) {
  return {net::getStorageType(attr.getElementType()),
          Shape(attr.getShapedType().getShape())};
}

Error net::checkElementsAttr(ElementsAttr attr) {
  if (!isa<DenseElementsAttr, DenseResourceElementsAttr>(attr) ||
      !isa<RankedTensorType>(attr.getType()) ||
      !isPlain(attr.getElementType()) || !attr.getShapedType().hasStaticShape())
    return makeError("the value must be a dense tensor or a dense resource of "
                     "floats or integers");
  TensorDesc desc = describe(attr);
  QO_TRY(checkShape(desc.shape));
  auto resource = dyn_cast<DenseResourceElementsAttr>(attr);
  if (!resource)
    return Error::success();
  DenseResourceElementsHandle handle = resource.getRawHandle();
  if (!handle.getBlob())
    return makeError("resource '{0}' has no data; print the file without "
                     "eliding resources",
                     handle.getKey());
  if (handle.getBlob()->getData().size() != desc.getByteSize())
    return makeError("resource '{0}' holds {1} bytes, but its type needs {2}",
                     handle.getKey(), handle.getBlob()->getData().size(),
                     desc.getByteSize());
  return Error::success();
}

Expected<Tensor> net::readElementsAttr(ElementsAttr attr) {
  QO_TRY(checkElementsAttr(attr));
  TensorDesc desc = describe(attr);
  auto dense = dyn_cast<DenseElementsAttr>(attr);
  if (dense && desc.elementType == ElementType::Bool) {
    QO_TRY(checkLimits(desc));
    Tensor tensor(desc);
    llvm::copy(dense.getValues<bool>(), tensor.getData<bool>());
    return tensor;
  }

  ArrayRef<char> bytes = dense
                             ? dense.getRawData()
                             : cast<DenseResourceElementsAttr>(attr).getData();
  if (bytes.size() == desc.getByteSize() &&
      llvm::isAddrAligned(llvm::Align(getByteWidth(desc.elementType)),
                          bytes.data()))
    return Tensor::borrow(desc, bytes.data());
  // Copies a misaligned resource once, and a splat for each element.
  QO_TRY(checkLimits(desc));
  Tensor tensor(desc);
  for (size_t at = 0, end = desc.getByteSize(); at < end; at += bytes.size())
    llvm::copy(bytes, tensor.getData() + at);
  return tensor;
}

Value net::createConstant(OpBuilder &builder, Location loc,
                          const Tensor &tensor, const Twine &name,
                          Type quantizedType) {
  ElementsAttr value = makeElementsAttr(builder.getContext(), tensor, name);
  ShapedType type = value.getShapedType();
  return ConstantOp::create(
      builder, loc, quantizedType ? type.clone(quantizedType) : type, value);
}

DenseSet<Attribute> net::getResources(Operation *root) {
  DenseSet<Attribute> resources;
  root->walk([&](ConstantOp constant) {
    if (isa<DenseResourceElementsAttr>(constant.getValue()))
      resources.insert(constant.getValue());
  });
  return resources;
}

void net::releaseResource(Attribute resource) {
  cast<DenseResourceElementsAttr>(resource)
      .getRawHandle()
      .getResource()
      ->setBlob({});
}

bool net::isConstant(Value value) {
  return value.getDefiningOp<ConstantOp>() != nullptr;
}

Tensor net::getHeldElements(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant || !constant.getValueAttr())
    return {};
  return llvm::expectedToOptional(readElementsAttr(constant.getValue()))
      .value_or(Tensor());
}

bool net::isWidened(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant && constant.getValueAttr() && isF32Tensor(value) &&
         !constant.getValue().getElementType().isF32();
}

Tensor net::getConstant(Value value) {
  Tensor held = getHeldElements(value);
  return held && isWidened(value) ? held.convertTo(ElementType::F32) : held;
}

std::optional<double> net::getSplat(Value value) {
  Tensor tensor = getConstant(value);
  if (!tensor || tensor.getNumElements() == 0 || isQuantized(value.getType()))
    return std::nullopt;
  return dispatch(tensor.getElementType(),
                  [&]<typename T>(T) -> std::optional<double> {
                    if (!llvm::all_equal(tensor.getValues<T>()))
                      return std::nullopt;
                    return static_cast<double>(*tensor.getData<T>());
                  });
}
