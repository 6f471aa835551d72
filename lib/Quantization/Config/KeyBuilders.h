//===- KeyBuilders.h - What the files that define keys share --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_CONFIG_KEYBUILDERS_H
#define QUANTOPT_LIB_QUANTIZATION_CONFIG_KEYBUILDERS_H

#include "Config/ConfigKeys.h"
#include "Config/ConfigValues.h"

namespace quantopt {

/// `access` returns the field of a const or mutable `QuantConfig`.
template <typename Access, typename Codec>
ConfigKey makeField(StringRef name, ConfigKey::Scope scope, Access access,
                    Codec codec, std::initializer_list<Need> needs,
                    StringRef help) {
  return {.name = name,
          .scope = scope,
          .help = help,
          .needs = needs,
          .set =
              [=](QuantConfig &config, const Setting &setting) {
                return read(codec, setting, access(config));
              },
          .get =
              [=](const QuantConfig &config) {
                return codec.print(access(config));
              },
          .schema = describe(codec)};
}

#define QO_FIELD(path) [](auto &config) -> auto & { return config.path; }

// Each function defines the keys of one table in docs/reference/Keys.md.
std::vector<ConfigKey> makeModelKeys();
std::vector<ConfigKey> makeSchemeKeys();
std::vector<ConfigKey> makeAccuracyKeys();
std::vector<ConfigKey> makeRangeKeys();
std::vector<ConfigKey> makeIntegerKeys();
std::vector<ConfigKey> makeSampleKeys();
std::vector<ConfigKey> makeImageKeys();

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_CONFIG_KEYBUILDERS_H
