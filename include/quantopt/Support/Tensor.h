//===- Tensor.h - Dense arrays in memory ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_TENSOR_H
#define QUANTOPT_SUPPORT_TENSOR_H

#include "quantopt/Support/ElementType.h"
#include "quantopt/Support/Shape.h"

#include <memory>
#include <vector>

namespace quantopt {

/// The order of a tensor's elements in memory. Shapes and axes are always the
/// logical ones, whatever the layout.
enum class Layout : uint8_t {
  RowMajor,
  /// Axis 1 varies fastest: NHWC memory for an NCHW shape.
  ChannelsLast,
};

/// A tensor's memory seen as `[outer][extent][inner]` around one axis.
struct AxisSplit {
  int64_t outer = 1;
  int64_t extent = 1;
  int64_t inner = 1;
};

/// Describes everything about a tensor except its elements.
struct TensorDesc {
  ElementType elementType = ElementType::F32;
  Shape shape;
  Layout layout = Layout::RowMajor;

  size_t getRank() const { return shape.size(); }
  int64_t getNumElements() const { return quantopt::getNumElements(shape); }
  size_t getByteSize() const {
    return getNumElements() * getByteWidth(elementType);
  }

  /// Returns the axes from slowest to fastest in memory.
  Shape getMemoryOrder() const;
  /// Returns the distance in elements between neighbours along each axis.
  Shape getStrides() const;
  /// Returns strides that broadcast this tensor to `rank` axes.
  Shape getBroadcastStrides(size_t rank) const;
  AxisSplit splitAt(size_t axis) const;
  /// Whether all layouts order the elements alike.
  bool isLayoutNeutral() const;

  TensorDesc with(ElementType type) const { return {type, shape, layout}; }
  TensorDesc with(Layout order) const { return {elementType, shape, order}; }
  bool operator==(const TensorDesc &) const = default;
};

/// A dense array. Copies share their elements.
class Tensor {
public:
  /// Buffers that we allocate start on a cache line.
  static constexpr size_t kAlignment = 64;

  Tensor() = default;
  /// Allocates uninitialised elements. Use `allocate` where the size comes
  /// from a user and nothing of that size is in memory yet.
  explicit Tensor(TensorDesc desc);
  Tensor(TensorDesc desc, std::shared_ptr<void> storage)
      : desc(std::move(desc)), storage(std::move(storage)) {}

  static Expected<Tensor> allocate(TensorDesc desc);
  /// Allocates room for several tensors, so the limit on one tensor's size does
  /// not apply.
  static Expected<Tensor> allocateBytes(size_t size);
  /// Refers to memory that the caller keeps alive.
  static Tensor borrow(TensorDesc desc, const void *data);

  template <typename T>
  static Tensor copyOf(ShapeRef shape, ArrayRef<T> values) {
    Tensor tensor({getElementTypeOf<T>(), Shape(shape)});
    llvm::copy(values, tensor.getData<T>());
    return tensor;
  }
  template <typename T>
  static Tensor vectorOf(ArrayRef<T> values) {
    return copyOf<T>({static_cast<int64_t>(values.size())}, values);
  }

  explicit operator bool() const { return storage != nullptr; }
  const TensorDesc &getDesc() const { return desc; }
  ElementType getElementType() const { return desc.elementType; }
  ShapeRef getShape() const { return desc.shape; }
  size_t getRank() const { return desc.getRank(); }
  int64_t getNumElements() const { return desc.getNumElements(); }

  template <typename T = char>
  T *getData() const {
    return static_cast<T *>(storage.get());
  }
  template <typename T>
  llvm::MutableArrayRef<T> getValues() const {
    assert(getElementTypeOf<T>() == desc.elementType && "wrong element type");
    return {getData<T>(), static_cast<size_t>(getNumElements())};
  }
  llvm::MutableArrayRef<char> getBytes() const {
    return {getData(), desc.getByteSize()};
  }
  llvm::StringRef viewBytes() const { return {getData(), desc.getByteSize()}; }

  /// Returns the same memory under another description.
  Tensor viewAs(TensorDesc other) const { return {std::move(other), storage}; }
  Tensor reshape(ShapeRef shape) const {
    return viewAs({desc.elementType, Shape(shape)});
  }
  Tensor clone() const;

  /// Converts as `convertElements` does; shares memory if nothing changes.
  Tensor convertTo(ElementType type) const;
  /// Shares memory if the layout already fits.
  Tensor convertTo(Layout layout) const;

  /// Returns the elements in row-major order, converted to `T`.
  template <typename T>
  std::vector<T> toVector() const {
    Tensor plain = convertTo(Layout::RowMajor).convertTo(getElementTypeOf<T>());
    return plain.getValues<T>().vec();
  }

private:
  TensorDesc desc;
  std::shared_ptr<void> storage;
};

/// Casts each element of `source` into `target`, which has the same shape and
/// layout. Floats become integers by truncation and saturate; integers wrap.
void convertElements(const Tensor &source, const Tensor &target);

/// Copies `source` into `target`, which has the same shape and type.
void convertLayout(const Tensor &source, const Tensor &target);

/// Converts to row-major order, and from bf16, which NumPy lacks, to f32.
Tensor toNumPyForm(const Tensor &tensor);

/// An array with the name that a model or a file knows it by.
struct NamedTensor {
  std::string name;
  Tensor tensor;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_TENSOR_H
