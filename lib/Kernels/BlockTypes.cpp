//===- BlockTypes.cpp - The number formats of GGUF ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each format is a struct with its figures and its `layOut`, which says where
// the fields lie in the bytes. That one function both packs and unpacks,
// depending on the `Fields` that it is given.
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/BlockTypes.h"

#include <cstring>

using namespace quantopt;

/// The levels of the IQ4 formats lie closer together near zero.
static constexpr int8_t kUnevenLevels[] = {
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

namespace {

/// Moves bits between the fields of a block and its bytes. The side that is
/// written must start as zeros.
template <bool Packs>
struct Fields {
  std::conditional_t<Packs, const WeightBlock, WeightBlock> &block;
  std::conditional_t<Packs, uint8_t, const uint8_t> *bytes;

  void half(auto &value, int at) {
    if constexpr (Packs)
      std::memcpy(bytes + at, &value, sizeof(Half));
    else
      std::memcpy(&value, bytes + at, sizeof(Half));
  }

  /// The formats with a single min add it, so they store the lift negated.
  void negatedLift(int at) {
    Half negated = -block.lift;
    half(negated, at);
    if constexpr (!Packs)
      block.lift = -negated;
  }

  /// Moves `width` bits of each of `count` values, from the value's bit `shift`
  /// on. Value `i` lies in the byte `at + i`, from its bit `bit` on.
  void run(auto *__restrict values, int count, int at, int bit, int width,
           int shift = 0) {
    int mask = (1 << width) - 1;
    for (int i = 0; i < count; ++i)
      if constexpr (Packs)
        bytes[at + i] |= (values[i] >> shift & mask) << bit;
      else
        values[i] |= (bytes[at + i] >> bit & mask) << shift;
  }

  /// Moves runs of `length` values. Successive runs share `length` bytes, from
  /// the low bits upwards, until those bytes are full.
  void runs(auto *values, int count, int at, int length, int width,
            int shift = 0) {
    int perByte = 8 / width;
#pragma GCC unroll 32
    for (int index = 0; index < count / length; ++index)
      run(values + index * length, length, at + index / perByte * length,
          index % perByte * width, width, shift);
  }

  /// Each value lies in a signed byte, less 128.
  void signedBytes(auto *__restrict values, int count, int at) {
    for (int i = 0; i < count; ++i)
      if constexpr (Packs)
        bytes[at + i] = values[i] ^ 0x80;
      else
        values[i] = bytes[at + i] ^ 0x80;
  }

  /// Eight scales and eight mins of 6 bits lie in twelve bytes.
  void scalesAndMins(int at) {
    for (int side : {0, 1}) {
      auto *values = (side == 0 ? block.scales : block.mins).data();
      run(values, 4, at + 4 * side, 0, 6);
      run(values + 4, 4, at + 8, 4 * side, 4);
      run(values + 4, 4, at + 4 * side, 6, 2, 4);
    }
  }
};

/// 2.625 bits: `step * scale * number - lift * min`, in groups of 16.
struct Q2K {
  static constexpr BlockFormat kFormat{256, 84, 16, 2, 0, 4, 0, true};
  static void layOut(auto fields, auto &block) {
    fields.run(block.scales.data(), 16, 0, 0, 4);
    fields.run(block.mins.data(), 16, 0, 4, 4);
    fields.runs(block.numbers.data(), 256, 16, 32, 2);
    fields.half(block.step, 80);
    fields.half(block.lift, 82);
  }
};

/// 3.4375 bits: `step * (scale - 32) * (number - 4)`, in groups of 16.
struct Q3K {
  static constexpr BlockFormat kFormat{256, 110, 16, 3, 4, 6, 32};
  static void layOut(auto fields, auto &block) {
    fields.runs(block.numbers.data(), 256, 0, 32, 1, 2);
    fields.runs(block.numbers.data(), 256, 32, 32, 2);
    fields.runs(block.scales.data(), 16, 96, 8, 4);
    fields.runs(block.scales.data(), 16, 104, 4, 2, 4);
    fields.half(block.step, 108);
  }
};

/// 4.25 bits: `step * (scale - 32) * level`, in groups of 32.
struct IQ4XS {
  static constexpr BlockFormat kFormat{256, 136,   32,           4, 0, 6,
                                       32,  false, kUnevenLevels};
  static void layOut(auto fields, auto &block) {
    fields.half(block.step, 0);
    fields.runs(block.scales.data(), 8, 2, 1, 2, 4);
    fields.runs(block.scales.data(), 8, 4, 1, 4);
    fields.runs(block.numbers.data(), 256, 8, 16, 4);
  }
};

/// 4.5 bits: `step * scale * number - lift * min`, in groups of 32.
struct Q4K {
  static constexpr BlockFormat kFormat{256, 144, 32, 4, 0, 6, 0, true};
  static void layOut(auto fields, auto &block) {
    fields.half(block.step, 0);
    fields.half(block.lift, 2);
    fields.scalesAndMins(4);
    fields.runs(block.numbers.data(), 256, 16, 32, 4);
  }
};

/// 4.5 bits: `step * (number - 8)`.
struct Q40 {
  static constexpr BlockFormat kFormat{32, 18, 32, 4, 8};
  static void layOut(auto fields, auto &block) {
    fields.half(block.step, 0);
    fields.runs(block.numbers.data(), 32, 2, 16, 4);
  }
};

/// 4.5 bits: `step * level`.
struct IQ4NL : Q40 {
  static constexpr BlockFormat kFormat{32, 18,    32,           4, 0, 0,
                                       0,  false, kUnevenLevels};
};

/// 5 bits: `step * number - lift`.
struct Q41 {
  static constexpr BlockFormat kFormat{32, 20, 32, 4, 0, 0, 0, true};
  static void layOut(auto fields, auto &block) {
    fields.half(block.step, 0);
    fields.negatedLift(2);
    fields.runs(block.numbers.data(), 32, 4, 16, 4);
  }
};

/// 5.5 bits: `step * scale * number - lift * min`, in groups of 32.
struct Q5K {
  static constexpr BlockFormat kFormat{256, 176, 32, 5, 0, 6, 0, true};
  static void layOut(auto fields, auto &block) {
    fields.half(block.step, 0);
    fields.half(block.lift, 2);
    fields.scalesAndMins(4);
    fields.runs(block.numbers.data(), 256, 16, 32, 1, 4);
    fields.runs(block.numbers.data(), 256, 48, 32, 4);
  }
};

/// 5.5 bits: `step * (number - 16)`.
struct Q50 {
  static constexpr BlockFormat kFormat{32, 22, 32, 5, 16};
  static void layOut(auto fields, auto &block) {
    fields.half(block.step, 0);
    fields.runs(block.numbers.data(), 32, 2, 1, 1, 4);
    fields.runs(block.numbers.data(), 32, 6, 16, 4);
  }
};

/// 6 bits: `step * number - lift`.
struct Q51 {
  static constexpr BlockFormat kFormat{32, 24, 32, 5, 0, 0, 0, true};
  static void layOut(auto fields, auto &block) {
    fields.half(block.step, 0);
    fields.negatedLift(2);
    fields.runs(block.numbers.data(), 32, 4, 1, 1, 4);
    fields.runs(block.numbers.data(), 32, 8, 16, 4);
  }
};

/// 6.5625 bits: `step * (scale - 128) * (number - 32)`, in groups of 16.
struct Q6K {
  static constexpr BlockFormat kFormat{256, 210, 16, 6, 32, 8, 128};
  static void layOut(auto fields, auto &block) {
    fields.runs(block.numbers.data(), 256, 0, 64, 4);
    fields.runs(block.numbers.data(), 256, 128, 32, 2, 4);
    fields.signedBytes(block.scales.data(), 16, 192);
    fields.half(block.step, 208);
  }
};

/// 8.5 bits: `step * (number - 128)`.
struct Q80 {
  static constexpr BlockFormat kFormat{32, 34, 32, 8, 128};
  static void layOut(auto fields, auto &block) {
    fields.half(block.step, 0);
    fields.signedBytes(block.numbers.data(), 32, 2);
  }
};

} // namespace

template <typename Type>
static void pack(const WeightBlock &block, uint8_t *to) {
  std::fill_n(to, Type::kFormat.bytes, 0);
  Type::layOut(Fields<true>{block, to}, block);
}

template <typename Type>
static void decode(const uint8_t *from, int64_t count, float *__restrict to) {
  constexpr BlockFormat kFormat = Type::kFormat;
  constexpr bool kHasLevels =
      std::is_same_v<Type, IQ4XS> || std::is_same_v<Type, IQ4NL>;
  for (; count > 0; --count, from += kFormat.bytes) {
    WeightBlock block{};
    Type::layOut(Fields<false>{block, from}, block);
    auto step = static_cast<float>(block.step);
    auto lift = kFormat.isAffine ? static_cast<float>(block.lift) : 0;
    const uint8_t *number = block.numbers.data();
    for (int64_t group = 0; group < kFormat.size / kFormat.groupSize; ++group) {
      float scale = step;
      float min = lift;
      if constexpr (kFormat.scaleBits != 0) {
        scale *= static_cast<float>(block.scales[group] - kFormat.scaleZero);
        min *= block.mins[group];
      }
      for (int64_t i = 0; i < kFormat.groupSize; ++i, ++number)
        *to++ =
            scale * static_cast<float>(!kHasLevels ? *number - kFormat.zero
                                                   : kUnevenLevels[*number]) -
            min;
    }
  }
}

template <typename... Types>
static constexpr std::array<BlockFormat, sizeof...(Types)> listFormats() {
  return {[](BlockFormat format) {
    format.pack = pack<Types>;
    format.decode = decode<Types>;
    return format;
  }(Types::kFormat)...};
}

const BlockFormat &BlockFormat::get(BlockType type) {
  static constexpr auto kFormats = listFormats<Q2K, Q3K, IQ4XS, Q4K, IQ4NL, Q40,
                                               Q41, Q5K, Q50, Q51, Q6K, Q80>();
  return kFormats[static_cast<size_t>(type) - 1];
}

BlockType quantopt::parseBlockType(StringRef name) {
  for (size_t index = 0; index < std::size(kBlockTypeNames); ++index)
    if (kBlockTypeNames[index].equals_insensitive(name))
      return static_cast<BlockType>(index);
  return BlockType::None;
}
