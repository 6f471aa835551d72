//===- BindMedia.cpp - Text and sound, for the module and the tools -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "Tool.h"
#include "quantopt/Support/Media.h"

using namespace quantopt;
using namespace quantopt::python;

namespace {

/// Wraps a `_media.Loaders`, which is a list of names with their functions.
class MediaSamples final : public SampleSource {
public:
  MediaSamples(nb::object given, ArrayRef<InputSpec> inputs)
      : loaders(share(std::move(given))), inputs(inputs) {
    for (nb::handle entry : *loaders)
      names.push_back(nb::cast<std::string>(entry[0]));
  }

  size_t size() const override { return names.size(); }
  std::string getName(size_t index) const override { return names[index]; }
  Loader fetch(size_t index) override {
    return [this, index]() -> Expected<Sample> {
      QO_ASSIGN(
          auto arrays,
          inContext(names[index], callBriefly<std::vector<NamedTensor>>([&] {
                      return toTensors((*loaders)[index][1]());
                    })));
      return inContext(names[index], bindSample(arrays, inputs));
    };
  }

private:
  SharedObject loaders;
  std::vector<InputSpec> inputs;
  std::vector<std::string> names;
};

/// Reads text and sound through `_media`. It imports that module only on use,
/// since loading NumPy would slow every command down.
class PythonMediaReader final : public MediaReader {
public:
  /// `tokenizer` is the user's own, or None. The caller keeps it alive.
  explicit PythonMediaReader(nb::handle tokenizer) : tokenizer(tokenizer) {}

  Expected<SampleSourcePtr>
  openText(StringRef path, StringRef text, StringRef published,
           ArrayRef<InputSpec> inputs) const override {
    return open("open_text", inputs, path.str(), text.str(), published.str(),
                tokenizer);
  }

  Expected<SampleSourcePtr>
  openSounds(ArrayRef<std::string> paths, StringRef preprocessor,
             ArrayRef<InputSpec> inputs) const override {
    return open("open_sounds", inputs, paths.vec(), preprocessor.str());
  }

private:
  template <typename... Args>
  static Expected<SampleSourcePtr>
  open(const char *function, ArrayRef<InputSpec> inputs, const Args &...args) {
    return callBriefly<SampleSourcePtr>([&] {
      return std::make_shared<MediaSamples>(
          nb::module_::import_("quant_opt._media")
              .attr(function)(args..., describe(inputs)),
          inputs);
    });
  }

  nb::handle tokenizer;
};

} // namespace

static int runToolInPython(const std::string &name,
                           const std::vector<nb::bytes> &arguments) {
  std::vector<char *> argv;
  argv.reserve(arguments.size() + 1);
  for (const nb::bytes &argument : arguments)
    argv.push_back(const_cast<char *>(argument.c_str()));
  argv.push_back(nullptr);
  PythonMediaReader media(nb::handle{Py_None});
  nb::gil_scoped_release release;
  return runTool(name, static_cast<int>(arguments.size()), argv.data(), &media,
                 findInstalledRuntime);
}

void python::bindMedia(nb::module_ &module) {
  nb::class_<MediaReader> opaque(module, "MediaReader");
  module.def(
      "make_media_reader",
      [](nb::handle tokenizer) -> MediaReader * {
        return new PythonMediaReader(tokenizer);
      },
      nb::arg().none(), nb::keep_alive<0, 1>());
  module.def("find_published_file",
             [](const std::string &model, const std::string &name) {
               return findPublishedFile(model, name);
             });
  module.def("run_tool", runToolInPython);
}
