//===- Target.h - What a back end can run -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_TARGET_H
#define QUANTOPT_QUANTIZATION_TARGET_H

#include "quantopt/Kernels/BlockTypes.h"
#include "quantopt/Support/QuantParams.h"

#include <map>

namespace quantopt {

/// Tells how the integer form rounds when it changes a scale.
enum class Rounding : uint8_t { Single, Double, Shift };
inline constexpr StringRef kRoundingNames[] = {"single", "double", "shift"};

/// Each runtime has a file of rewrite patterns in lib/Quantization/Runtimes.
enum class Runtime : uint8_t {
  OnnxRuntime,
  OpenVino,
  Qnn,
  LiteRt,
  LiteRtMicro
};
inline constexpr StringRef kRuntimeNames[] = {"onnxruntime", "openvino", "qnn",
                                              "litert", "litert-micro"};

/// Tells which ops and types a back end has integer kernels for. It is plain
/// data, since the ops describe themselves. TargetKeys.cpp explains each field,
/// under its key.
struct Target {
  enum class FloatResult : uint8_t { Never, Allowed, Always };
  enum class ResultScale : uint8_t { Free, Input, Fixed };

  /// An empty list allows any type.
  struct Types {
    std::vector<QuantType> activations;
    std::vector<QuantType> weights;
  };

  struct OpSupport {
    Types types;
    /// See `net::getVariant`.
    std::vector<std::string> exceptVariants;
    FloatResult floatResult = FloatResult::Never;
    ResultScale resultScale = ResultScale::Free;
    bool needsSharedScale = false;
    bool needsOneWeightZeroPoint = false;
    /// Whether depthwise weights may have their scales along the groups.
    bool hasScalesByGroup = false;
  };

  std::string name;
  /// This is the text of the target's file, or empty for a built-in target.
  std::string source;
  Types types;
  /// No op has these variants. The list of each op holds them too.
  std::vector<std::string> exceptVariants;
  /// Activations may have a zero point at these bit widths.
  std::vector<int64_t> zeroPointBits = {2, 4, 8, 16};
  bool hasWeightZeroPoints = true;
  bool hasFloatBias = false;
  bool saturatesPairs = false;
  bool isIntegerOnly = false;
  bool hasTables = false;
  std::optional<int64_t> maxTables;
  /// The first rounding is the default.
  std::vector<Rounding> roundings = {Rounding::Single, Rounding::Double,
                                     Rounding::Shift};
  bool fusesClamp = true;
  bool fusesResidualAdd = false;
  bool fusesBatchedBias = true;
  /// Maps the name of an op to its support. Ops that are not listed stay in
  /// float.
  std::map<std::string, OpSupport, std::less<>> ops;
  std::vector<Runtime> runtimes = {Runtime::OnnxRuntime};
  /// The back end runs the composites of these domains, besides ONNX's own.
  std::vector<std::string> domains;
  /// These lists restrict weights with and without blocks. An empty list allows
  /// anything.
  std::vector<QuantType> blockTypes, unblockedTypes;
  std::vector<int64_t> blockSizes;
  /// If this lists any formats, all weights have one of them, or stay in float.
  std::vector<BlockType> formats;
  /// Maps each format to the time that one weight takes, in an arbitrary unit.
  std::map<BlockType, double> formatTimes;
  bool hasPartialBlocks = true;
  bool hasBlockKernels = false;
  /// Whether the kernels pair products only within one position of a filter's
  /// window, in transposed convolutions too.
  bool padsTaps = false;
  bool hasChannelOutputs = true;
  /// Whether the rows of a table can be gathered and cast as plain integers.
  bool gathersPlainIntegers = true;
  /// Whether the integer kernels take weights with a zero point.
  bool multipliesAffineWeights = true;
  /// Whether the back end can choose the scales of activations at run time.
  bool hasDynamicActivations = false;
  bool hasDynamicLstm = false;
  /// Whether the back end would dequantize the weights of a float layer in each
  /// run, but folds a cast and a product when it loads the model.
  bool expandsWeights = false;
  /// Whether all kernels take their channels last, and signed bytes.
  bool hasUniformKernels = false;
  /// Whether long attention is faster stretched than in float.
  bool stretchesAttention = true;
  /// Whether a fair result is repaired only as far as that is cheap.
  bool acceptsFair = false;

  /// Holds the nanoseconds that one unit of each kind of work takes.
  struct Costs {
    std::map<std::string, double, std::less<>> prices;
    bool areMeasured = false;
  };
  /// Maps each class of CPU to its costs.
  std::map<std::string, Costs, std::less<>> costs;

  /// Whether a node may stay in float. If not, the user must cut such a node
  /// off.
  bool hasFloats = true;
  /// Whether all constant operands are quantized as activations are.
  bool quantizesConstants = false;

  /// Describes the limits of a chip on one TOSA op.
  struct TosaSupport {
    bool exists = true;
    /// The op's first operand may have these widths. An empty list allows any.
    std::vector<int64_t> bits;
    /// Whether a 1x1 convolution is faster on one image than on a batch of
    /// single pixels.
    bool prefersImages = false;
    /// A resize may have these factors. An empty list allows any.
    std::vector<int64_t> factors;
    std::optional<int64_t> maxStride, maxKernelHeight, maxKernelArea,
        maxKernelDepth, maxExtent;
  };
  /// Maps the name of a TOSA op to its limits. An op that is not listed may do
  /// all that the standard allows.
  std::map<std::string, TosaSupport, std::less<>> tosaOps;

  /// Whether the target's files hold weights in GGUF's formats, and no graph.
  bool hasOnlyFormats() const { return !formats.empty(); }

  const TosaSupport &getTosaOp(StringRef opName) const;
  /// Whether the target has this TOSA op for operands of `bits` bits.
  bool hasTosaOp(StringRef opName, int64_t bits) const;

  /// Returns null if the op stays in float.
  const OpSupport *find(StringRef opName) const;
  /// Whether `type`, narrow or not, is among `allowed`.
  static bool allows(ArrayRef<QuantType> allowed, QuantType type);

  /// Whether `target` is a path rather than the name of a built-in one.
  static bool isFile(StringRef target);
  /// Takes a path or the name of a built-in target. The error for an unknown
  /// name suggests the nearest one.
  static Expected<Target> load(StringRef target);
  /// Reads JSON or YAML. `file` names it in messages.
  static Expected<Target> parse(StringRef text, StringRef file);
};

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_TARGET_H
