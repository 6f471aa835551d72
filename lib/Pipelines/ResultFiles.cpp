//===- ResultFiles.cpp - Saving and showing what a model returns ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ResultFiles.h"

#include "quantopt/Support/ArrayFile.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Quoting.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"

using namespace quantopt;

/// Returns the type and shape of the output `name`, once the `parts` of all
/// samples are joined.
static Expected<TensorDesc> describeJoined(StringRef name,
                                           ArrayRef<TensorDesc> parts,
                                           const SampleSource &samples) {
  TensorDesc desc = parts.front();
  if (parts.size() == 1)
    return desc;
  for (const TensorDesc &part : parts)
    if (part.shape != desc.shape)
      return makeError(
          "output '{0}' differs in shape from sample to sample; name a "
          "folder as --output",
          name);
  if (!samples.isSlicedBatch() || desc.shape.empty())
    desc.shape.insert(desc.shape.begin(), 1);
  desc.shape[0] *= std::ssize(parts);
  return desc;
}

Expected<Outputs> quantopt::joinResults(ArrayRef<Outputs> results,
                                        const SampleSource &samples) {
  if (results.size() == 1)
    return results.front();
  Outputs joined;
  for (auto [index, first] : llvm::enumerate(results.front())) {
    auto parts = llvm::map_to_vector(results, [&](const Outputs &sample) {
      return sample[index].tensor.getDesc();
    });
    QO_ASSIGN(TensorDesc desc, describeJoined(first.name, parts, samples));
    QO_ASSIGN(Tensor all, Tensor::allocate(desc));
    char *next = all.getData();
    for (const Outputs &sample : results)
      next = llvm::copy(sample[index].tensor.getBytes(), next);
    joined.push_back({first.name, all});
  }
  return joined;
}

bool quantopt::isResultFolder(StringRef path) {
  return path.ends_with("/") || llvm::sys::fs::is_directory(path);
}

Error quantopt::writeResults(StringRef path, const Outputs &results) {
  if (!hasExtension(path, ".npy"))
    return writeNpz(path, results);
  if (results.size() != 1)
    return makeError(
        "'{0}' can hold one array, but there are {1}; name a .npz file", path,
        results.size());
  return writeNpy(path, results.front().tensor);
}

Error quantopt::writeResultsInto(StringRef folder, const SampleSource &samples,
                                 size_t index, const Outputs &results) {
  if (std::error_code error = llvm::sys::fs::create_directories(folder))
    return makeError("cannot create '{0}': {1}", folder, error.message());
  // Equally long numbers sort as the samples do.
  std::string number = std::to_string(index);
  number.insert(0, std::to_string(samples.size() - 1).size() - number.size(),
                '0');
  std::string path = (folder + "/result_" + number + ".npz").str();
  QO_TRY(claimFile(path, "the results", "--output"));
  return writeNpz(path, results);
}

static constexpr int64_t kMaxValues = 32;

Previews quantopt::preview(const Outputs &results) {
  Previews previews;
  for (const auto &[name, tensor] : results) {
    TensorDesc start{tensor.getElementType(),
                     {std::min(tensor.getNumElements(), kMaxValues)}};
    previews.push_back(
        {name, tensor.getDesc(),
         Tensor::borrow(start, tensor.getData()).toVector<double>()});
  }
  return previews;
}

void quantopt::printResults(ArrayRef<Previews> results,
                            const SampleSource &samples,
                            llvm::raw_ostream &os) {
  for (auto [index, first] : llvm::enumerate(results.front())) {
    SmallVector<TensorDesc> parts;
    std::vector<double> values;
    for (const Previews &sample : results) {
      parts.push_back(sample[index].desc);
      llvm::append_range(values, ArrayRef(sample[index].values)
                                     .take_front(kMaxValues - values.size()));
    }
    // Results that cannot be joined are shown by the first of them.
    auto joined =
        llvm::expectedToOptional(describeJoined(first.name, parts, samples));
    TensorDesc desc = joined.value_or(first.desc);
    if (!joined)
      values = first.values;
    os << escapeName(first.name) << (joined ? ": " : " of the first sample: ")
       << formatShape(desc.shape) << ' ' << getName(desc.elementType) << " [";
    llvm::interleaveComma(values, os, [&](double x) {
      os << llvm::format(isFloat(desc.elementType) ? "%g" : "%.0f", x + 0.0);
    });
    os << (desc.getNumElements() > kMaxValues ? ", ...]\n" : "]\n");
  }
}
