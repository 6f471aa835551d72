//===- Schema.cpp - The layout of LiteRT's flatbuffer ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Schema.h"

#include "llvm/ADT/StringExtras.h"

using namespace quantopt;
using namespace quantopt::litert_file;

/// The op code indexes this table. An entry has the op's name, the kind of its
/// options, and their fields. A field is an int unless a letter gives its
/// `Field::Kind`, and its default is 0 unless `=` gives another. The gaps are
/// custom ops, and ops that keep resources from one run to the next.
// NOLINTBEGIN(bugprone-suspicious-missing-comma)
static constexpr StringRef kOps[] = {
    "ADD 11 fused_activation_function:b pot_scale_int16:b=1",
    "AVERAGE_POOL_2D 5 padding:b stride_w stride_h filter_width filter_height "
    "fused_activation_function:b",
    "CONCATENATION 10 axis fused_activation_function:b",
    "CONV_2D 1 padding:b stride_w stride_h fused_activation_function:b "
    "dilation_w_factor=1 dilation_h_factor=1 quantized_bias_type:b",
    "DEPTHWISE_CONV_2D 2 padding:b stride_w stride_h depth_multiplier "
    "fused_activation_function:b dilation_w_factor=1 dilation_h_factor=1",
    "DEPTH_TO_SPACE 94 block_size",
    "DEQUANTIZE",
    "EMBEDDING_LOOKUP",
    "FLOOR",
    "FULLY_CONNECTED 8 fused_activation_function:b weights_format:b "
    "keep_num_dims:b asymmetric_quantize_inputs:b quantized_bias_type:b",
    "HASHTABLE_LOOKUP",
    "L2_NORMALIZATION 12 fused_activation_function:b",
    "L2_POOL_2D 5 padding:b stride_w stride_h filter_width filter_height "
    "fused_activation_function:b",
    "LOCAL_RESPONSE_NORMALIZATION 13 radius bias:f alpha:f beta:f",
    "LOGISTIC",
    "LSH_PROJECTION 4 type:b",
    "LSTM 14 fused_activation_function:b cell_clip:f proj_clip:f kernel_type:b "
    "asymmetric_quantize_inputs:b",
    "MAX_POOL_2D 5 padding:b stride_w stride_h filter_width filter_height "
    "fused_activation_function:b",
    "MUL 21 fused_activation_function:b",
    "RELU",
    "RELU_N1_TO_1",
    "RELU6",
    "RESHAPE 17 new_shape:I",
    "RESIZE_BILINEAR 15 - - align_corners:b half_pixel_centers:b",
    "RNN 7 fused_activation_function:b asymmetric_quantize_inputs:b",
    "SOFTMAX 9 beta:f",
    "SPACE_TO_DEPTH 19 block_size",
    "SVDF 6 rank fused_activation_function:b asymmetric_quantize_inputs:b",
    "TANH",
    "CONCAT_EMBEDDINGS 3 num_channels num_columns_per_channel:I "
    "embedding_dim_per_channel:I",
    "SKIP_GRAM 18 ngram_size max_skip_size include_all_ngrams:b",
    "",
    "",
    "EMBEDDING_LOOKUP_SPARSE 20 combiner:b",
    "PAD",
    "UNIDIRECTIONAL_SEQUENCE_RNN 31 time_major:b fused_activation_function:b "
    "asymmetric_quantize_inputs:b",
    "GATHER 23 axis batch_dims",
    "BATCH_TO_SPACE_ND",
    "SPACE_TO_BATCH_ND",
    "TRANSPOSE",
    "MEAN 27 keep_dims:b",
    "SUB 28 fused_activation_function:b pot_scale_int16:b=1",
    "DIV 29 fused_activation_function:b",
    "SQUEEZE 30 squeeze_dims:I",
    "UNIDIRECTIONAL_SEQUENCE_LSTM 71 fused_activation_function:b cell_clip:f "
    "proj_clip:f time_major:b asymmetric_quantize_inputs:b "
    "diagonal_recurrent_tensors:b",
    "STRIDED_SLICE 32 begin_mask end_mask ellipsis_mask new_axis_mask "
    "shrink_axis_mask offset:b",
    "BIDIRECTIONAL_SEQUENCE_RNN 70 time_major:b fused_activation_function:b "
    "merge_outputs:b asymmetric_quantize_inputs:b",
    "EXP",
    "TOPK_V2",
    "SPLIT 35 num_splits",
    "LOG_SOFTMAX",
    "",
    "BIDIRECTIONAL_SEQUENCE_LSTM 69 fused_activation_function:b cell_clip:f "
    "proj_clip:f merge_outputs:b time_major:b=1 asymmetric_quantize_inputs:b",
    "CAST 37 in_data_type:b out_data_type:b",
    "PRELU",
    "MAXIMUM",
    "ARG_MAX 40 output_type:b",
    "MINIMUM",
    "LESS",
    "NEG",
    "PADV2",
    "GREATER",
    "GREATER_EQUAL",
    "LESS_EQUAL",
    "SELECT",
    "SLICE",
    "SIN",
    "TRANSPOSE_CONV 49 padding:b stride_w stride_h fused_activation_function:b "
    "quantized_bias_type:b",
    "SPARSE_TO_DENSE 50 validate_indices:b",
    "TILE",
    "EXPAND_DIMS",
    "EQUAL",
    "NOT_EQUAL",
    "LOG",
    "SUM 27 keep_dims:b",
    "SQRT",
    "RSQRT",
    "SHAPE 55 out_type:b",
    "POW",
    "ARG_MIN 57 output_type:b",
    "FAKE_QUANT 58 min:f max:f num_bits narrow_range:b",
    "REDUCE_PROD 27 keep_dims:b",
    "REDUCE_MAX 27 keep_dims:b",
    "PACK 59 values_count axis",
    "LOGICAL_OR",
    "ONE_HOT 61 axis",
    "LOGICAL_AND",
    "LOGICAL_NOT",
    "UNPACK 64 num axis",
    "REDUCE_MIN 27 keep_dims:b",
    "FLOOR_DIV",
    "REDUCE_ANY 27 keep_dims:b",
    "SQUARE",
    "ZEROS_LIKE",
    "FILL",
    "FLOOR_MOD",
    "RANGE",
    "RESIZE_NEAREST_NEIGHBOR 74 align_corners:b half_pixel_centers:b",
    "LEAKY_RELU 75 alpha:f",
    "SQUARED_DIFFERENCE",
    "MIRROR_PAD 77 mode:b",
    "ABS",
    "SPLIT_V 79 num_splits",
    "UNIQUE 80 idx_out_type:b=2",
    "CEIL",
    "REVERSE_V2",
    "ADD_N",
    "GATHER_ND",
    "COS",
    "WHERE",
    "RANK",
    "ELU",
    "REVERSE_SEQUENCE 87 seq_dim batch_dim",
    "MATRIX_DIAG",
    "QUANTIZE",
    "MATRIX_SET_DIAG",
    "ROUND",
    "HARD_SWISH",
    "IF 92 then_subgraph_index:g else_subgraph_index:g",
    "WHILE 93 cond_subgraph_index:g body_subgraph_index:g",
    "NON_MAX_SUPPRESSION_V4",
    "NON_MAX_SUPPRESSION_V5",
    "SCATTER_ND",
    "SELECT_V2",
    "DENSIFY",
    "SEGMENT_SUM",
    "BATCH_MATMUL 101 adj_x:b adj_y:b asymmetric_quantize_inputs:b",
    "",
    "CUMSUM 102 exclusive:b reverse:b",
    "",
    "BROADCAST_TO",
    "RFFT2D",
    "CONV_3D 106 padding:b stride_d stride_w stride_h "
    "fused_activation_function:b dilation_d_factor=1 dilation_w_factor=1 "
    "dilation_h_factor=1",
    "IMAG",
    "REAL",
    "COMPLEX_ABS",
    "",
    "",
    "",
    "",
    "REDUCE_ALL 27 keep_dims:b",
    "CONV_3D_TRANSPOSE 106 padding:b stride_d stride_w stride_h "
    "fused_activation_function:b dilation_d_factor=1 dilation_w_factor=1 "
    "dilation_h_factor=1",
    "",
    "",
    "",
    "BROADCAST_ARGS",
    "RANDOM_STANDARD_NORMAL 114 seed:l seed2:l",
    "BUCKETIZE 115 boundaries:F",
    "RANDOM_UNIFORM 114 seed:l seed2:l",
    "MULTINOMIAL 114 seed:l seed2:l",
    "GELU 116 approximate:b",
    "DYNAMIC_UPDATE_SLICE",
    "RELU_0_TO_1",
    "UNSORTED_SEGMENT_PROD",
    "UNSORTED_SEGMENT_MAX",
    "UNSORTED_SEGMENT_SUM",
    "ATAN2",
    "UNSORTED_SEGMENT_MIN",
    "SIGN",
    "BITCAST",
    "BITWISE_XOR",
    "RIGHT_SHIFT",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

static OpSchema parseOp(StringRef text, int32_t code) {
  constexpr StringRef kLetters = "bilfIFg";
  SmallVector<StringRef> words;
  text.split(words, ' ');
  OpSchema op{words.front(), code};
  if (words.size() == 1)
    return op;
  llvm::to_integer(words[1], op.optionsKind);
  for (auto [index, word] : llvm::enumerate(ArrayRef(words).drop_front(2))) {
    auto [typed, absent] = word.split('=');
    auto [name, letter] = typed.split(':');
    Field field{
        name, slot(index),
        static_cast<Field::Kind>(kLetters.find(letter.empty() ? "i" : letter)),
        0};
    llvm::to_integer(absent, field.absent);
    if (name != "-")
      op.fields.push_back(field);
  }
  return op;
}

static ArrayRef<OpSchema> getOps() {
  static const auto ops =
      llvm::map_to_vector<0>(llvm::enumerate(kOps), [](auto entry) {
        return parseOp(entry.value(), static_cast<int32_t>(entry.index()));
      });
  return ops;
}

const OpSchema *litert_file::findOp(int32_t code) {
  return code >= 0 && code < std::ssize(kOps) && !kOps[code].empty()
             ? &getOps()[code]
             : nullptr;
}

const OpSchema *litert_file::findOp(StringRef name) {
  const auto *found = llvm::find_if(
      getOps(), [&](const OpSchema &op) { return op.name == name; });
  return found == getOps().end() || name.empty() ? nullptr : found;
}

static constexpr std::pair<int8_t, ElementType> kTypes[] = {
    {0, ElementType::F32},  {1, ElementType::F16},  {2, ElementType::I32},
    {3, ElementType::U8},   {4, ElementType::I64},  {6, ElementType::Bool},
    {7, ElementType::I16},  {9, ElementType::I8},   {10, ElementType::F64},
    {12, ElementType::U64}, {15, ElementType::U32}, {16, ElementType::U16},
    {18, ElementType::BF16}};
static_assert(std::size(kTypes) == std::size(kAllElementTypes));

std::optional<ElementType> litert_file::decodeType(int8_t code) {
  for (auto [own, type] : kTypes)
    if (own == code)
      return type;
  return std::nullopt;
}

int8_t litert_file::encodeType(ElementType type) {
  return llvm::find_if(kTypes,
                       [&](const auto &entry) { return entry.second == type; })
      ->first;
}
