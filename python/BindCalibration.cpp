//===- BindCalibration.cpp - Schemes and statistics -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"
#include "quantopt/Calibration/StatisticsFile.h"
#include "quantopt/Kernels/Quantize.h"
#include "quantopt/Quantization/Config.h"
#include "llvm/Support/JSON.h"
#include <nanobind/stl/tuple.h>

using namespace quantopt;
using namespace quantopt::python;

static QuantScheme parseScheme(const std::string &json) {
  return check(QuantScheme::fromJson(check(llvm::json::parse(json))));
}

/// `config` is a path or JSON, as for the pass option of that name.
static CalibrationConfig parseCalibration(const std::string &config) {
  QuantConfig parsed;
  check(parsed.applyOptions(Setting{"config", {config}}));
  return parsed.node.calibration;
}

/// Returns the stored integers, the scales and the zero points.
static nb::tuple quantizeArray(const std::string &json, nb::handle array,
                               size_t axis, const std::string &config) {
  QuantScheme scheme = parseScheme(json);
  Tensor real = toTensor(array).convertTo(ElementType::F32);
  QuantParams params = scheme.computeQParams(
      check(scheme.computeRange(real, parseCalibration(config), axis)));
  Shape shape = params.granularity.getGroupShape(real.getShape());
  return nb::make_tuple(
      toArray(quantize(real, params)),
      toArray(Tensor::copyOf<float>(shape, params.scales)),
      toArray(Tensor::copyOf<int32_t>(shape, params.zeroPoints)));
}

void python::bindCalibration(nb::module_ &module) {
  module.def("check_scheme",
             [](const std::string &json) { parseScheme(json); });
  module.def("quantize_array", quantizeArray);
  module.def(
      "compute_qparams", [](const std::string &json, float min, float max) {
        QuantParams params = parseScheme(json).computeQParams(Range{min, max});
        return std::pair(params.scales[0], params.zeroPoints[0]);
      });

  nb::class_<StatisticsFile>(module, "Statistics")
      .def(nb::init<>())
      .def_static("deserialize",
                  [](const nb::bytes &bytes) {
                    return check(StatisticsFile::deserialize(toRef(bytes)));
                  })
      .def_static("load",
                  [](const std::string &path) {
                    return check(StatisticsFile::load(path));
                  })
      .def("serialize",
           [](const StatisticsFile &self) { return toBytes(self.serialize()); })
      .def("save", [](const StatisticsFile &self,
                      const std::string &path) { check(self.save(path)); })
      .def("merged",
           [](StatisticsFile self, const StatisticsFile &other) {
             check(self.merge(other));
             return self;
           })
      .def("collect",
           [](StatisticsFile &self, const std::string &name, nb::handle array) {
             check(self.statistics.collect(
                 name, toTensor(array).convertTo(ElementType::F32)));
           })
      .def("names",
           [](const StatisticsFile &self) {
             auto names = llvm::make_first_range(self.statistics.getLayers());
             return std::vector<std::string>(names.begin(), names.end());
           })
      .def("get_range",
           [](const StatisticsFile &self, const std::string &name) {
             std::optional<Range> range = self.statistics.getRange(name);
             return range ? std::optional(std::pair(range->min, range->max))
                          : std::nullopt;
           })
      .def("finalize", [](const StatisticsFile &self, const std::string &scheme,
                          const std::string &config) {
        std::map<std::string, std::pair<float, int32_t>> params;
        for (const auto &[name, layer] : check(self.statistics.finalize(
                 {parseScheme(scheme), parseCalibration(config)})))
          params[name] = {layer.scale, layer.zeroPoint};
        return params;
      });
}
