//===- ElementType.h - Types of tensor elements ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_ELEMENTTYPE_H
#define QUANTOPT_SUPPORT_ELEMENTTYPE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/ErrorHandling.h"

#include <bit>
#include <cstdint>
#include <type_traits>

namespace quantopt {

using Half = _Float16;

/// A bfloat16, which is the upper half of an f32. Some compilers lack the type.
class BFloat {
public:
  BFloat() = default;
  /// Rounds to nearest, with ties to even.
  template <typename T>
  BFloat(T value) {
    auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
    bool isNaN = wide << 1 > 0xFF000000;
    bits = (isNaN ? wide | 0x400000 : wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  operator float() const { return std::bit_cast<float>(uint32_t(bits) << 16); }

private:
  uint16_t bits;
};

// X(enumerator, C++ type, NumPy name)
#define QO_FOR_EACH_ELEMENT_TYPE(X)                                            \
  X(F16, Half, "float16")                                                      \
  X(F32, float, "float32")                                                     \
  X(F64, double, "float64")                                                    \
  X(I8, int8_t, "int8")                                                        \
  X(I16, int16_t, "int16")                                                     \
  X(I32, int32_t, "int32")                                                     \
  X(I64, int64_t, "int64")                                                     \
  X(U8, uint8_t, "uint8")                                                      \
  X(U16, uint16_t, "uint16")                                                   \
  X(U32, uint32_t, "uint32")                                                   \
  X(U64, uint64_t, "uint64")                                                   \
  X(Bool, bool, "bool")                                                        \
  X(BF16, BFloat, "bfloat16")

enum class ElementType : uint8_t {
#define QO_CASE(name, type, text) name,
  QO_FOR_EACH_ELEMENT_TYPE(QO_CASE)
#undef QO_CASE
};

inline constexpr ElementType kAllElementTypes[] = {
#define QO_CASE(name, type, text) ElementType::name,
    QO_FOR_EACH_ELEMENT_TYPE(QO_CASE)
#undef QO_CASE
};

template <typename T>
constexpr ElementType getElementTypeOf() {
#define QO_CASE(name, type, text)                                              \
  if constexpr (std::is_same_v<T, type>)                                       \
    return ElementType::name;
  QO_FOR_EACH_ELEMENT_TYPE(QO_CASE)
#undef QO_CASE
}

/// Calls `fn` with a zero of the C++ type that stores `elementType`.
template <typename Fn>
decltype(auto) dispatch(ElementType elementType, Fn &&fn) {
  switch (elementType) {
#define QO_CASE(name, type, text)                                              \
  case ElementType::name:                                                      \
    return fn(static_cast<type>(0));
    QO_FOR_EACH_ELEMENT_TYPE(QO_CASE)
#undef QO_CASE
  }
  llvm_unreachable("unknown element type");
}

inline llvm::StringRef getName(ElementType elementType) {
  static constexpr llvm::StringLiteral kNames[] = {
#define QO_CASE(name, type, text) text,
      QO_FOR_EACH_ELEMENT_TYPE(QO_CASE)
#undef QO_CASE
  };
  return kNames[static_cast<size_t>(elementType)];
}

inline size_t getByteWidth(ElementType type) {
  return dispatch(type, [](auto zero) { return sizeof(zero); });
}

inline bool isHalf(ElementType type) {
  return type == ElementType::F16 || type == ElementType::BF16;
}
inline bool isFloat(ElementType type) {
  return type <= ElementType::F64 || isHalf(type);
}
inline bool isUnsigned(ElementType type) {
  return type >= ElementType::U8 && type <= ElementType::U64;
}

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_ELEMENTTYPE_H
