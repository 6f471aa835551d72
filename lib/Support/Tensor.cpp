//===- Tensor.cpp - Dense arrays in memory --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Tensor.h"

#include "quantopt/Support/Limits.h"
#include "quantopt/Support/Recycler.h"
#include "quantopt/Support/StridedLoop.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cmath>

using namespace quantopt;

Shape TensorDesc::getMemoryOrder() const {
  Shape order = llvm::to_vector<6>(llvm::seq(std::ssize(shape)));
  if (layout == Layout::ChannelsLast && order.size() > 2)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Shape TensorDesc::getStrides() const {
  Shape strides(getRank());
  Shape order = getMemoryOrder();
  int64_t stride = 1;
  for (int64_t axis : llvm::reverse(order)) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape TensorDesc::getBroadcastStrides(size_t rank) const {
  Shape strides(rank - getRank(), 0);
  for (auto [extent, stride] : llvm::zip(shape, getStrides()))
    strides.push_back(extent == 1 ? 0 : stride);
  return strides;
}

AxisSplit TensorDesc::splitAt(size_t axis) const {
  AxisSplit split{.extent = shape[axis]};
  int64_t *side = &split.outer;
  for (size_t other : getMemoryOrder()) {
    if (other == axis)
      side = &split.inner;
    else
      *side *= shape[other];
  }
  return split;
}

bool TensorDesc::isLayoutNeutral() const {
  return getRank() < 3 || shape[1] == 1 ||
         quantopt::getNumElements(ShapeRef(shape).drop_front(2)) == 1;
}

Tensor::Tensor(TensorDesc description)
    : desc(std::move(description)),
      storage(Recycler::allocate(desc.getByteSize())) {
  if (storage)
    return;
  // This fails as `new` would.
  if (std::new_handler handler = std::get_new_handler())
    handler();
  throw std::bad_alloc();
}

Expected<Tensor> Tensor::allocate(TensorDesc desc) {
  QO_TRY(checkLimits(desc));
  QO_ASSIGN(Tensor bytes, allocateBytes(desc.getByteSize()));
  return bytes.viewAs(std::move(desc));
}

Expected<Tensor> Tensor::allocateBytes(size_t size) {
  std::shared_ptr<void> memory = Recycler::allocate(size);
  if (!memory)
    return makeError("out of memory for {0} MB; use smaller inputs "
                     "or fewer threads",
                     size >> 20);
  return Tensor({ElementType::U8, {static_cast<int64_t>(size)}},
                std::move(memory));
}

Tensor Tensor::borrow(TensorDesc desc, const void *data) {
  // An empty array may have no address, and a tensor without one is null.
  if (!data)
    return Tensor(std::move(desc));
  return {std::move(desc), {std::shared_ptr<void>(), const_cast<void *>(data)}};
}

Tensor Tensor::clone() const {
  Tensor copy(desc);
  llvm::copy(getBytes(), copy.getData());
  return copy;
}

Tensor Tensor::convertTo(ElementType type) const {
  if (type == desc.elementType)
    return *this;
  Tensor result(desc.with(type));
  convertElements(*this, result);
  return result;
}

Tensor Tensor::convertTo(Layout layout) const {
  if (layout == desc.layout || desc.isLayoutNeutral())
    return viewAs(desc.with(layout));
  Tensor result(desc.with(layout));
  convertLayout(*this, result);
  return result;
}

void quantopt::convertLayout(const Tensor &source, const Tensor &target) {
  StridedCopy(source.getShape(), source.getElementType(),
              {source.getDesc().getStrides()}, {target.getDesc().getStrides()})
      .run(source, target);
}

template <typename To, typename From>
static To convertElement(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_same_v<To, bool> &&
                !std::is_integral_v<From>) {
    using Limits = std::numeric_limits<To>;
    auto wide = static_cast<double>(value);
    if (std::isnan(wide))
      return 0;
    if (wide <= static_cast<double>(Limits::min()))
      return Limits::min();
    if (wide >= static_cast<double>(Limits::max()))
      return Limits::max();
    return static_cast<To>(wide);
  } else {
    return static_cast<To>(value);
  }
}

/// Converts f16 to f32 by a table, since without CPU support each element would
/// take a library call.
static void widenHalves(const Tensor &source, const Tensor &target) {
  static const std::vector<float> table = [] {
    std::vector<float> all;
    for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits)
      all.push_back(std::bit_cast<Half>(static_cast<uint16_t>(bits)));
    return all;
  }();
  llvm::transform(ArrayRef(source.getData<uint16_t>(), source.getNumElements()),
                  target.getData<float>(),
                  [](uint16_t bits) { return table[bits]; });
}

void quantopt::convertElements(const Tensor &source, const Tensor &target) {
  if (source.getElementType() == ElementType::F16 &&
      target.getElementType() == ElementType::F32)
    return widenHalves(source, target);
  dispatch(source.getElementType(), [&]<typename From>(From) {
    dispatch(target.getElementType(), [&]<typename To>(To) {
      llvm::transform(source.getValues<From>(), target.getData<To>(),
                      convertElement<To, From>);
    });
  });
}

Tensor quantopt::toNumPyForm(const Tensor &tensor) {
  Tensor plain = tensor.convertTo(Layout::RowMajor);
  return plain.getElementType() == ElementType::BF16
             ? plain.convertTo(ElementType::F32)
             : plain;
}
