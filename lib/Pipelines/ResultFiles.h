//===- ResultFiles.h - Saving and showing what a model returns ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_RESULTFILES_H
#define QUANTOPT_LIB_PIPELINES_RESULTFILES_H

#include "quantopt/Support/Samples.h"

namespace quantopt {

/// The outputs of one sample.
using Outputs = std::vector<NamedTensor>;

/// Joins the results of all samples, as the samples' own file joins them.
Expected<Outputs> joinResults(ArrayRef<Outputs> results,
                              const SampleSource &samples);

/// Whether `path` names a folder for one file per sample, rather than a file.
bool isResultFolder(StringRef path);

/// Writes a .npz file, or a .npy file for a single array.
Error writeResults(StringRef path, const Outputs &results);

/// Writes the results of the sample at `index` into `folder`.
Error writeResultsInto(StringRef folder, const SampleSource &samples,
                       size_t index, const Outputs &results);

/// A preview holds as much of one result as is printed.
struct Preview {
  std::string name;
  TensorDesc desc;
  std::vector<double> values;
};
using Previews = std::vector<Preview>;
Previews preview(const Outputs &results);

/// Prints the name, type and first values of each array that `joinResults`
/// would make.
void printResults(ArrayRef<Previews> results, const SampleSource &samples,
                  llvm::raw_ostream &os);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_RESULTFILES_H
