//===- Witnesses.cpp - A few samples to check a result on -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/Witnesses.h"

#include "quantopt/Kernels/Scan.h"

#include "quantopt/Calibration/Bytes.h"
#include "llvm/Support/xxhash.h"
#include <cmath>

using namespace quantopt;

uint64_t quantopt::hashSample(const Sample &sample) {
  uint64_t hash = 0;
  for (const Tensor &tensor : sample)
    hash = hash * 31 + llvm::xxh3_64bits(tensor.viewBytes());
  return hash;
}

static Range findFiniteRange(const Tensor &tensor) {
  Tensor reals = tensor.convertTo(ElementType::F32);
  ChannelSummary all =
      summarizeChannels(reals.getData<float>(), {reals.getNumElements()});
  if (std::isfinite(all.sumOfSquares[0]))
    return {all.min[0], all.max[0]};
  Range range;
  for (float value : reals.getValues<float>())
    if ((value < range.min || value > range.max) && std::isfinite(value))
      range.widen({value, value});
  return range;
}

Witnesses Witnesses::of(const Sample &sample, bool keep) {
  Witnesses one;
  one.numSamples = 1;
  llvm::append_range(one.inputRanges, llvm::map_range(sample, findFiniteRange));
  if (!keep)
    return one;
  // Samples of other shapes may have the same bytes, as all-zero ones do.
  uint64_t hash = hashSample(sample);
  for (const Tensor &tensor : sample)
    for (int64_t extent : tensor.getShape())
      hash = (hash & ~uint64_t(0xFFFF)) | ((hash * 31 + extent) & 0xFFFF);
  Witness &witness = one.kept[hash];
  witness.sample = sample;
  for (const Tensor &tensor : sample)
    witness.numBytes += tensor.getBytes().size();
  one.keptBytes = witness.numBytes;
  return one;
}

void Witnesses::Witness::fillFrom(const Witness &other) {
  isStored |= other.isStored;
  // A sample may be a view of a batch, or of memory that its source reuses.
  if (!sample && other.sample)
    llvm::append_range(
        sample.emplace(),
        llvm::map_range(*other.sample, std::mem_fn(&Tensor::clone)));
}

bool Witnesses::isOverfull() const {
  return kept.size() > 1 &&
         (kept.size() > kMaxCount ||
          keptBytes > (kept.size() > kFewCount ? kMaxBytes : kMaxBytesOfFew));
}

void Witnesses::merge(const Witnesses &other) {
  numSamples += other.numSamples;
  areGenerated |= other.areGenerated;
  inputRanges.resize(std::max(inputRanges.size(), other.inputRanges.size()));
  for (auto [range, more] : llvm::zip(inputRanges, other.inputRanges))
    range.widen(more);

  lowestDropped = std::min(lowestDropped, other.lowestDropped);
  for (const auto &[hash, witness] : other.kept) {
    if (hash >= lowestDropped)
      break;
    auto [own, isNew] = kept.try_emplace(hash, Witness{witness.numBytes});
    keptBytes += isNew ? witness.numBytes : 0;
    own->second.fillFrom(witness);
  }
  while (!kept.empty() &&
         (isOverfull() || kept.rbegin()->first >= lowestDropped)) {
    auto last = kept.extract(std::prev(kept.end()));
    keptBytes -= last.mapped().numBytes;
    lowestDropped = std::min(lowestDropped, last.key());
  }
}

bool Witnesses::hasSamples() const {
  return !kept.empty() && llvm::all_of(kept, [](const auto &entry) {
    return entry.second.sample.has_value();
  });
}

std::vector<Sample> Witnesses::getSamples() const {
  std::vector<Sample> samples;
  for (const Witness &witness : llvm::make_second_range(kept))
    if (witness.sample)
      samples.push_back(*witness.sample);
  return samples;
}

void Witnesses::fillFrom(const Witnesses &other) {
  for (const auto &[hash, witness] : other.kept)
    if (auto own = kept.find(hash); own != kept.end())
      own->second.fillFrom(witness);
}

void Witnesses::replaceSamples(const Witnesses &other) {
  kept = other.kept;
  keptBytes = other.keptBytes;
  lowestDropped = other.lowestDropped;
}

void Witnesses::storeSamples(bool stores) {
  for (Witness &witness : llvm::make_second_range(kept))
    witness.isStored = stores && witness.sample;
}

/// These flags follow the number of samples. Without `kMayLackElements`, each
/// witness is stored with its elements.
static constexpr uint64_t kIsGenerated = 1;
static constexpr uint64_t kMayLackElements = 2;

std::string Witnesses::serialize() const {
  ByteWriter writer;
  writer.write(numSamples);
  writer.write((areGenerated ? kIsGenerated : 0) | kMayLackElements);
  writer.write(inputRanges.size());
  for (Range range : inputRanges) {
    writer.writeFloat(range.min);
    writer.writeFloat(range.max);
  }
  size_t count = kept.size();
  if (!llvm::all_of(llvm::make_second_range(kept),
                    std::mem_fn(&Witness::isStored)))
    count = std::min(count, kFewCount);
  auto end = std::next(kept.begin(), static_cast<ptrdiff_t>(count));
  writer.write(end == kept.end() ? lowestDropped : end->first);
  writer.write(count);
  for (const auto &[hash, witness] : llvm::make_range(kept.begin(), end)) {
    writer.write(hash);
    writer.write(witness.isStored);
    if (!witness.isStored) {
      writer.write(witness.numBytes);
      continue;
    }
    for (const Tensor &tensor : *witness.sample) {
      writer.write(static_cast<uint64_t>(tensor.getElementType()));
      writer.write(tensor.getRank());
      for (int64_t extent : tensor.getShape())
        writer.write(extent);
      writer.writeString(tensor.viewBytes());
    }
  }
  return std::move(writer.bytes);
}

static Tensor readTensor(ByteReader &reader) {
  TensorDesc desc{
      static_cast<ElementType>(reader.read(std::size(kAllElementTypes) - 1))};
  desc.shape.resize(reader.readCount());
  for (int64_t &extent : desc.shape)
    extent = static_cast<int64_t>(reader.read(INT32_MAX));
  StringRef bytes = reader.readString();
  if (!reader.require(!errorToBool(checkShape(desc.shape)) &&
                      desc.getByteSize() == bytes.size()))
    return {};
  return Tensor::borrow(desc, bytes.data()).clone();
}

Expected<Witnesses> Witnesses::deserialize(StringRef bytes) {
  ByteReader reader(bytes);
  Witnesses witnesses;
  witnesses.numSamples = reader.read();
  uint64_t flags = reader.read(kIsGenerated | kMayLackElements);
  witnesses.areGenerated = (flags & kIsGenerated) != 0;
  witnesses.inputRanges.resize(reader.readCount());
  for (Range &range : witnesses.inputRanges)
    range = {reader.readFloat(), reader.readFloat()};
  witnesses.lowestDropped = reader.read();
  for (uint64_t left = reader.read(kMaxCount); left > 0; --left) {
    Witness &witness = witnesses.kept[reader.read()] = {};
    if ((flags & kMayLackElements) != 0) {
      witness.isStored = reader.read(1) != 0;
      if (!witness.isStored) {
        witness.numBytes = reader.read();
        continue;
      }
    }
    for (Tensor &tensor :
         witness.sample.emplace(witnesses.inputRanges.size())) {
      tensor = readTensor(reader);
      witness.numBytes += tensor ? tensor.getBytes().size() : 0;
    }
  }
  if (!reader.isValid() || !reader.isAtEnd())
    return makeError("the kept samples are damaged; calibrate again");
  for (const Witness &witness : llvm::make_second_range(witnesses.kept))
    witnesses.keptBytes += witness.numBytes;
  return witnesses;
}
