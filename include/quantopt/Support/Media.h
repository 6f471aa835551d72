//===- Media.h - Text and sound as samples --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_MEDIA_H
#define QUANTOPT_SUPPORT_MEDIA_H

#include "quantopt/Support/Samples.h"

namespace quantopt {

/// Turns text and sound into samples. That takes the libraries of a model's
/// publisher, so only the Python module has such a reader.
class MediaReader {
public:
  virtual ~MediaReader() = default;

  /// `text` is the UTF-8 content of the file `path`. `tokenizer` is the path of
  /// a `tokenizer.json`, and is empty if the model has none beside it.
  virtual Expected<SampleSourcePtr>
  openText(StringRef path, StringRef text, StringRef tokenizer,
           ArrayRef<InputSpec> inputs) const = 0;

  /// `preprocessor` is the path of the file that describes the features.
  virtual Expected<SampleSourcePtr>
  openSounds(ArrayRef<std::string> paths, StringRef preprocessor,
             ArrayRef<InputSpec> inputs) const = 0;
};

/// Returns the path of the file `name` that was published with the file
/// `model`, or an empty one if there is none.
std::string findPublishedFile(StringRef model, StringRef name);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_MEDIA_H
