//===- BindModel.cpp - The steps of quantization --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "quantopt/Pipelines/Model.h"
#include "quantopt/Pipelines/ModelFiles.h"
#include "quantopt/Quantization/Report.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Json.h"
#include "quantopt/Support/Media.h"
#include "quantopt/Support/SampleStream.h"
#include <nanobind/stl/shared_ptr.h>

using namespace quantopt;
using namespace quantopt::python;

/// `feed` is a `_samples.Feed` or None. The caller keeps it alive as long as
/// the model.
static SampleProvider toProvider(nb::handle feed) {
  if (feed.is_none())
    return nullptr;
  using Next = Expected<std::optional<std::vector<NamedTensor>>>;
  SampleCallbacks callbacks;
  callbacks.next = [feed] {
    return callPython<Next>([&]() -> Next {
      nb::object arrays = feed.attr("next")();
      if (arrays.is_none())
        return std::nullopt;
      return toTensors(arrays);
    });
  };
  if (nb::cast<bool>(feed.attr("can_rewind")))
    callbacks.rewind = [feed] {
      return callPython<Error>([&] {
        feed.attr("rewind")();
        return Error::success();
      });
    };
  return [=](ArrayRef<InputSpec> inputs) -> Expected<SampleSourcePtr> {
    QO_TRY(callPython<Error>([&] {
      feed.attr("inputs") = describe(inputs);
      return Error::success();
    }));
    return streamSamples(callbacks)(inputs);
  };
}

/// `runtime` is a `_runtime.Runtime` or None. The caller keeps it alive as long
/// as the model.
static OnnxRunner toRunner(nb::handle runtime) {
  if (runtime.is_none())
    return nullptr;
  using Tensors = Expected<std::vector<Tensor>>;
  return [runtime](StringRef model) {
    return llvm::expectedToOptional(
        callPython<Expected<OnnxSession>>([&]() -> Expected<OnnxSession> {
          // `runtime` owns the session, since our threads lack the GIL to
          // release it.
          nb::handle opened = runtime.attr("open")(toBytes(model));
          if (opened.is_none())
            return makeError("ONNX Runtime cannot run it");
          OnnxSession session;
          for (nb::handle output : opened.attr("outputs")) {
            std::optional<TensorDesc> &desc = session.outputs.emplace_back();
            if (output.is_none())
              continue;
            desc = {toTensor(output[0]).getElementType()};
            for (nb::handle extent : output[1])
              desc->shape.push_back(
                  extent.is_none() ? kDynamic : nb::cast<int64_t>(extent));
          }
          session.run = [opened](ArrayRef<Tensor> inputs) {
            return callPython<Tensors>([&] {
              std::vector<Tensor> outputs;
              for (nb::handle array : opened.attr("run")(toArrays(inputs)))
                outputs.push_back(toTensor(array));
              return outputs;
            });
          };
          return session;
        }));
  };
}

/// `evaluation` is an `_evaluation.Evaluation` or None. The caller keeps it
/// alive, since a reference from here would hide a cycle from the collector.
static Model::Evaluator toEvaluator(nb::handle evaluation) {
  if (evaluation.is_none())
    return nullptr;
  return [evaluation](RunnableModel &model) {
    return callPython<Expected<double>>([&] {
      return nb::cast<double>(
          evaluation.attr("score")(nb::cast(&model, nb::rv_policy::reference)));
    });
  };
}

using Keys = std::map<std::string, std::string>;

static Model::LoadOptions toOptions(const Keys &keys, nb::handle runtime,
                                    nb::handle evaluation) {
  return {keys, toRunner(runtime), findInstalledRuntime,
          toEvaluator(evaluation)};
}

/// Binds what `Model` and `RunnableModel` have in common.
template <typename Runnable>
static nb::class_<Runnable> bindRunnable(nb::module_ &module,
                                         const char *name) {
  return nb::class_<Runnable>(module, name)
      .def("get_inputs",
           [](const Runnable &self) { return describe(self.getInputs()); })
      .def("run",
           [](Runnable &self, nb::handle arrays) {
             std::vector<NamedTensor> inputs = toTensors(arrays);
             nb::dict outputs;
             for (const auto &[name, tensor] :
                  compute([&] { return self.run(inputs); }))
               outputs[name.c_str()] = toArray(tensor);
             return outputs;
           })
      .def("to_onnx", [](const Runnable &self) {
        return toBytes(compute([&] { return self.toOnnx(); }));
      });
}

void python::bindModel(nb::module_ &module) {
  nb::class_<FileLedger>(module, "FileLedger").def(nb::init<>());
  nb::class_<Job>(module, "Job")
      .def(
          "__init__",
          [](Job *self, const std::string &limits,
             std::shared_ptr<FileLedger> files, const MediaReader &media) {
            new (self) Job{.limits = check(Limits::parse(limits)),
                           .files = std::move(files),
                           .media = &media};
          },
          nb::keep_alive<1, 4>())
      .def("cancel", [](Job &self) { self.isCancelled = true; })
      .def("run", [](const Job &self, const nb::callable &work) {
        JobScope scope(self);
        return work();
      });

  module.def("claim_report",
             [](const std::string &path) { check(claimReport(path)); });
  module.def("write_report",
             [](const std::string &json, const std::string &path) {
               check(writeReport(check(llvm::json::parse(json)), path));
             });

  module.def("find_model_files", [](const std::string &path) {
    return check(findModelFiles(path));
  });
  module.def("check_no_file_is_shared", [](const std::string &folder) {
    check(checkNoFileIsShared(folder, "saving"));
  });
  module.def("save_all",
             [](const std::vector<const Model *> &models,
                const std::string &path, const std::string &source) {
               compute([&] { return Model::saveAll(models, path, source); });
             });

  bindRunnable<RunnableModel>(module, "RunnableModel");
  bindRunnable<Model>(module, "Model")
      .def_static(
          "load",
          [](const std::string &path, const Keys &keys, nb::handle runtime,
             nb::handle evaluation) {
            Model::LoadOptions options = toOptions(keys, runtime, evaluation);
            return compute([&] { return Model::load(path, options); });
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
          nb::keep_alive<0, 3>())
      .def_static(
          "from_onnx",
          [](const nb::bytes &bytes, const Keys &keys, nb::handle runtime,
             nb::handle evaluation) {
            Model::LoadOptions options = toOptions(keys, runtime, evaluation);
            return compute([&, view = toRef(bytes)] {
              return Model::fromOnnx(view, options);
            });
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
          nb::keep_alive<0, 3>())
      .def("configure",
           [](Model &self, const Keys &keys) {
             compute([&] { return self.configure(keys); });
           })
      .def(
          "calibrate",
          [](Model &self, nb::handle feed,
             std::optional<StatisticsFile> statistics) {
            SampleProvider samples = toProvider(feed);
            compute([&] {
              return statistics
                         ? self.calibrate(std::move(*statistics), samples)
                         : self.calibrate(samples);
            });
          },
          nb::arg("feed").none(), nb::arg("statistics").none(),
          nb::keep_alive<1, 2>())
      .def("check_runtime_is_found",
           [](Model &self) {
             compute([&] { return self.checkRuntimeIsFound(); });
           })
      .def("quantize",
           [](Model &self) { compute([&] { return self.quantize(); }); })
      .def("get_check",
           [](const Model &self) {
             return llvm::formatv("{0}", self.getCheck()).str();
           })
      .def("get_statistics",
           [](Model &self) {
             return compute([&] { return self.getStatistics(); });
           })
      .def(
          "build_report",
          [](Model &self, nb::handle feed, const std::string &data,
             size_t maxSamples) {
            SampleProvider samples =
                data.empty() ? toProvider(feed) : self.readSamples(data);
            return llvm::formatv("{0}", compute([&] {
                                   return self.buildReport(samples, maxSamples);
                                 }))
                .str();
          },
          nb::arg("feed").none(), nb::arg("data"), nb::arg("max_samples"))
      .def("save",
           [](const Model &self, const std::string &path) {
             compute([&] { return self.save(path); });
           })
      .def("take_messages", [](Model &self) {
        std::vector<std::pair<bool, std::string>> messages;
        for (const auto &[isWarning, text] : self.takeMessages())
          messages.emplace_back(isWarning, toValidUtf8(text));
        return messages;
      });
}
