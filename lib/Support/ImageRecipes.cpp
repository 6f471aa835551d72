//===- ImageRecipes.cpp - How a model wants its photos --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ImageRecipes.h"

#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Support/Media.h"
#include "llvm/Support/JSON.h"

using namespace quantopt;
namespace json = llvm::json;

static constexpr int64_t kMaxSide = 1 << 20;

namespace {

/// Fills in a recipe from the fields of one file. A null is a missing field.
class RecipeReader {
public:
  RecipeReader(const json::Object &fields, PublishedRecipe &result)
      : fields(fields), recipe(result.recipe), ignoredKeys(result.ignoredKeys) {
    recipe.yieldsToInput = true;
  }

  Error readTimm() {
    QO_ASSIGN(Shape shape, readSides("input_size"));
    if (shape.size() != 3)
      return makeError("'input_size' must be channels, height and width");
    recipe.crop = {shape[1], shape[2]};
    QO_ASSIGN(double share, readCropShare(0.875));
    StringRef mode = fields.getString("crop_mode").value_or("center");
    recipe.resize = {enlarge(shape[1], share)};
    if (mode == "squash" || shape[1] != shape[2])
      recipe.resize.push_back(enlarge(shape[2], share));
    if (mode != "squash" && (mode != "center" || shape[1] != shape[2]))
      ignoredKeys.emplace_back("crop_mode");

    StringRef filter = fields.getString("interpolation").value_or("bicubic");
    recipe.isBicubic = filter != "bilinear";
    if (filter != "bilinear" && filter != "bicubic")
      ignoredKeys.emplace_back("interpolation");
    return readNormalization("mean", "std");
  }

  Error readTransformers() {
    recipe.cropsEarly = true;
    if (isOn("do_center_crop", has("crop_size"))) {
      QO_ASSIGN(recipe.crop, readSides("crop_size"));
    }
    if (isOn("do_resize", true) && has("size"))
      QO_TRY(readResize());
    // These are Pillow's numbers for its filters.
    int64_t filter = fields.getInteger("resample").value_or(2);
    recipe.isBicubic = filter != 2;
    if (filter != 2 && filter != 3)
      ignoredKeys.emplace_back("resample");

    if (!isOn("do_rescale", true)) {
      recipe.divisor = 1;
    } else if (has("rescale_factor")) {
      double factor = fields.getNumber("rescale_factor").value_or(0);
      if (factor < 1e-12 || factor > 1e12)
        return makeError("'rescale_factor' must be a positive number");
      // The file has 1/255 in rounded digits.
      recipe.divisor = static_cast<float>(1 / factor);
    }
    if (isOn("do_normalize", has("image_mean")))
      QO_TRY(readNormalization("image_mean", "image_std"));
    // EfficientNet shifts the pixels first, and divides them a second time.
    for (double &mean : recipe.mean)
      mean += isOn("rescale_offset") ? 1 : 0;
    for (double &deviation : recipe.std)
      deviation *= isOn("include_top") ? deviation : 1;
    if (isOn("do_flip_channel_order") || isOn("do_flip_channels"))
      recipe.channels = ImageOptions::ChannelOrder::BGR;

    for (StringRef key :
         {"do_pad", "do_thumbnail", "do_align_long_axis", "do_crop_margin",
          "do_image_splitting", "do_color_quantize", "keep_aspect_ratio"})
      // DETR pads only to the largest photo of a batch.
      if (isOn(key) &&
          !(key == "do_pad" && recipe.longestSide != 0 && !has("pad_size")))
        ignoredKeys.push_back(key.str());
    if (has("size_divisor"))
      ignoredKeys.emplace_back("size_divisor");
    return Error::success();
  }

private:
  bool has(StringRef key) const {
    const json::Value *value = fields.get(key);
    return value && !value->getAsNull();
  }

  bool isOn(StringRef key, bool otherwise = false) const {
    return fields.getBoolean(key).value_or(otherwise);
  }

  bool isProcessor(ArrayRef<StringRef> prefixes) const {
    StringRef type =
        fields.getString("image_processor_type")
            .value_or(fields.getString("feature_extractor_type").value_or(""));
    return llvm::any_of(prefixes,
                        [&](StringRef each) { return type.starts_with(each); });
  }

  static int64_t enlarge(int64_t side, double share) {
    return static_cast<int64_t>(static_cast<double>(side) / share);
  }

  Expected<double> readCropShare(double otherwise) const {
    double share =
        has("crop_pct") ? fields.getNumber("crop_pct").value_or(0) : otherwise;
    if (share < 0.01)
      return makeError("'crop_pct' must be a number from 0.01");
    return std::min(share, 1.0);
  }

  /// One number, a list, or an object with the short side or both sides.
  Expected<Shape> readSides(StringRef key) const {
    json::Array values{has(key) ? *fields.get(key) : nullptr};
    if (const json::Array *list = fields.getArray(key)) {
      values = *list;
    } else if (const json::Object *named = fields.getObject(key)) {
      values.clear();
      for (StringRef name : {"shortest_edge", "height", "width"})
        if (named->getNumber(name))
          values.push_back(*named->get(name));
    }
    Shape sides;
    for (const json::Value &value : values)
      sides.push_back(value.getAsInteger().value_or(0));
    if (sides.empty() || sides.size() > (key == "input_size" ? 3U : 2U) ||
        *llvm::min_element(sides) < 1 || *llvm::max_element(sides) > kMaxSide)
      return makeError("'{0}' must give the short side, or the height and the "
                       "width, in pixels",
                       key);
    return sides;
  }

  Error readResize() {
    QO_ASSIGN(recipe.resize, readSides("size"));
    int64_t side = recipe.resize.front();
    const json::Object *named = fields.getObject("size");
    recipe.longestSide =
        std::clamp<int64_t>((named ? named->getInteger("longest_edge")
                                   : fields.getInteger("max_size"))
                                .value_or(0),
                            0, kMaxSide);
    if (recipe.resize.size() != 1)
      return Error::success();

    // What one number means depends on the class that reads the file.
    constexpr int64_t kUncroppedSide = 384;
    bool isConvNext = isProcessor({"ConvNext"});
    bool hasMargin = isConvNext ? side < kUncroppedSide
                                : isProcessor({"Levit"}) || has("crop_pct");
    bool isShortSide = named || recipe.longestSide != 0 ||
                       isProcessor({"Bit", "CLIP", "ChineseCLIP", "MobileNet",
                                    "MobileViT", "ViTHybrid"});
    if (hasMargin) {
      QO_ASSIGN(double share, readCropShare(0.875));
      recipe.resize = {enlarge(side, share)};
      if (recipe.crop.empty())
        recipe.crop = {side};
    } else if (isConvNext || !isShortSide) {
      recipe.resize = {side, side};
    }
    return Error::success();
  }

  Error readNormalization(StringRef meanKey, StringRef stdKey) {
    for (auto [key, numbers] :
         {std::pair(meanKey, &recipe.mean), {stdKey, &recipe.std}}) {
      double single = 0;
      json::Path::Root root;
      if (has(key) && fromJSON(*fields.get(key), single, root))
        *numbers = {single};
      else if (!has(key) || !fromJSON(*fields.get(key), *numbers, root) ||
               numbers->empty())
        return makeError("'{0}' must have a number for each channel", key);
      // Equal numbers become one, so that they also suit a grey input.
      if (llvm::all_equal(*numbers))
        numbers->resize(1);
    }
    if (*llvm::min_element(recipe.std) <= 0)
      return makeError("'{0}' must be positive", stdKey);
    return Error::success();
  }

  const json::Object &fields;
  ImageRecipe &recipe;
  std::vector<std::string> &ignoredKeys;
};

} // namespace

static Expected<std::optional<PublishedRecipe>> readRecipe(StringRef path,
                                                           bool isTimm) {
  QO_ASSIGN(auto file, readFile(path));
  QO_ASSIGN(std::string text, decodeText(file->getBuffer()));
  // Many programs have a `config.json`, and not all write strict JSON.
  if (isTimm && !StringRef(text).contains("\"input_size\""))
    return std::nullopt;
  QO_TRY(checkBracketDepth(text, "//"));
  QO_ASSIGN(json::Value root, json::parse(text));
  const json::Object *fields = root.getAsObject();
  if (fields && isTimm && fields->getObject("pretrained_cfg"))
    fields = fields->getObject("pretrained_cfg");
  // A model for sound has a preprocessor too.
  if (!fields || !(isTimm ? fields->get("input_size") && fields->get("mean")
                          : fields->get("image_mean") || fields->get("size")))
    return std::nullopt;

  PublishedRecipe result{.path = path.str()};
  RecipeReader reader(*fields, result);
  QO_TRY(isTimm ? reader.readTimm() : reader.readTransformers());
  return result;
}

Expected<std::optional<PublishedRecipe>>
quantopt::findImageRecipe(StringRef model) {
  for (StringRef name : {"preprocessor_config.json", "config.json"}) {
    std::string path = findPublishedFile(model, name);
    if (path.empty())
      continue;
    auto found = readRecipe(path, /*isTimm=*/name == "config.json");
    if (!found)
      return makeError("{0}: {1}; mend it, or set the 'image' keys", path,
                       toString(found.takeError()));
    if (!*found)
      continue;
    QO_TRY(claimFile(path, "the model"));
    return found;
  }
  return std::nullopt;
}
