//===- SampleFiles.h - Samples in files and folders -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_SAMPLEFILES_H
#define QUANTOPT_SUPPORT_SAMPLEFILES_H

#include "quantopt/Support/Image.h"

namespace quantopt {

/// Reads a serialized ONNX tensor. Only the ONNX layer knows how.
using TensorProtoReader = std::function<Expected<NamedTensor>(StringRef path)>;

struct SampleFileOptions {
  ImageOptions image;
  TensorProtoReader readTensorProto;
  /// Treats a file whose arrays fit the inputs as they stand as one sample,
  /// even where its first axis could count several.
  bool preferWholeFile = false;
  /// Whether the user has set an `image` key. If not, photos are prepared by
  /// the first recipe that is found beside one of `models`.
  bool hasImageKeys = true;
  /// Tokenizers and preprocessors are looked for beside these files.
  std::vector<std::string> models;
  /// If set, `warn` is told what is assumed or ignored, and `remark` which
  /// recipe is followed.
  std::function<void(const std::string &message)> warn, remark;
};

/// Opens one of these, and fails if it holds no sample:
/// - a .npz or .npy file whose first axis counts samples;
/// - a folder of .npz, .npy, JPEG or PNG files that hold one sample each;
/// - a folder of sound files, or a text file of sentences, if the job has a
///   `MediaReader`;
/// - an ONNX test-data folder (`input_0.pb`, ...), or a folder of those;
/// - a text file that lists single samples, relative to itself.
Expected<SampleSourcePtr> openSamples(StringRef path,
                                      ArrayRef<InputSpec> inputs,
                                      const SampleFileOptions &options = {});

/// Says how to produce the inputs that only a run of a model can give, such as
/// a recurrent state. The fields are the `state` keys.
struct StateOptions {
  /// Each link is "OUTPUT:INPUT", and feeds that output to the next step.
  std::vector<std::string> links;
  std::string encoder;
  std::vector<int64_t> startTokens;
  std::optional<int64_t> steps;

  bool operator==(const StateOptions &) const = default;
};

/// `matchInputs` gives this index to an optional input that has no array.
inline constexpr size_t kAbsentInput = SIZE_MAX;

/// Returns, for each input, the index of the key that names its array.
Expected<std::vector<size_t>> matchInputs(ArrayRef<StringRef> keys,
                                          ArrayRef<InputSpec> inputs);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_SAMPLEFILES_H
