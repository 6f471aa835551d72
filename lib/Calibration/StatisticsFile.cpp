//===- StatisticsFile.cpp - Saved statistics ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/StatisticsFile.h"

#include "quantopt/Support/Files.h"
#include "llvm/Support/xxhash.h"

using namespace quantopt;

static constexpr llvm::StringLiteral kMagic = "QOSTATS\n";
static constexpr uint64_t kFormatVersion = 3;

bool StatisticsFile::hasMagic(StringRef bytes) {
  return bytes.starts_with(kMagic);
}

Expected<StatisticsFile> StatisticsFile::deserialize(StringRef bytes) {
  if (!bytes.consume_front(kMagic))
    return makeError("is not a statistics file; write one with "
                     "'statistics.save_path'");
  ByteReader envelope(bytes);
  uint64_t version = envelope.read();
  if (version > kFormatVersion)
    return makeError("is in a newer format; upgrade quant-opt");
  StringRef body = envelope.readString();
  if (!envelope.require(envelope.read() == llvm::xxh3_64bits(body)))
    return makeError("is truncated or damaged; calibrate again");

  ByteReader reader(body);
  StatisticsFile file;
  file.fingerprint = reader.readString();
  file.shards.resize(reader.readCount());
  for (Shard &shard : file.shards) {
    shard = {reader.read(), reader.read()};
    reader.require(shard.index < shard.count);
  }
  for (size_t left = reader.readCount(); left > 0; --left) {
    StringRef name = reader.readString();
    QO_ASSIGN(TensorStatistics statistics,
              TensorStatistics::deserialize(reader.readString()));
    QO_TRY(file.statistics.merge(name, std::move(statistics)));
  }
  if (StringRef kept = version > 1 ? reader.readString() : ""; !kept.empty()) {
    QO_ASSIGN(file.witnesses, Witnesses::deserialize(kept));
  }
  if (!reader.isValid())
    return makeError("is damaged; calibrate again");
  return file;
}

Expected<StatisticsFile> StatisticsFile::load(StringRef path) {
  QO_ASSIGN(auto buffer, readFile(path));
  return inContext(path, deserialize(buffer->getBuffer()));
}

Error StatisticsFile::save(StringRef path) const {
  return writeText(path, serialize());
}

std::string StatisticsFile::serialize() const {
  ByteWriter body;
  body.writeString(fingerprint);
  body.write(shards.size());
  for (Shard shard : shards) {
    body.write(shard.index);
    body.write(shard.count);
  }
  body.write(statistics.getLayers().size());
  for (const auto &[name, layer] : statistics.getLayers()) {
    body.writeString(name);
    body.writeString(layer.serialize());
  }

  body.writeString(witnesses ? witnesses->serialize() : "");
  ByteWriter envelope;
  envelope.write(kFormatVersion);
  envelope.writeString(body.bytes);
  envelope.write(llvm::xxh3_64bits(body.bytes));
  return kMagic.str() + envelope.bytes;
}

Error StatisticsFile::merge(StatisticsFile other) {
  if (other.fingerprint != fingerprint)
    return makeError("the statistics are stale: they come from another graph, "
                     "other weights or other input shapes; calibrate again");
  for (Shard shard : other.shards) {
    // An unsharded run may be given twice, since each may have other samples.
    if (shard.count > 1 && llvm::is_contained(shards, shard))
      return makeError("shard {0}/{1} is given twice", shard.index,
                       shard.count);
    shards.push_back(shard);
  }
  llvm::sort(shards);
  if (witnesses && other.witnesses)
    witnesses->merge(*other.witnesses);
  else if (other.witnesses)
    witnesses = std::move(other.witnesses);
  return statistics.merge(std::move(other.statistics));
}

std::optional<Shard> StatisticsFile::findMissingShard() const {
  for (Shard shard : shards)
    if (Shard next{(shard.index + 1) % shard.count, shard.count};
        !llvm::is_contained(shards, next))
      return next;
  return std::nullopt;
}
