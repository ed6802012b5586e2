#include <algorithm>
#include <numeric>

#include "graph/tensors.h"
#include "image/decode.h"
#include "image/folder.h"
#include "ops/operator.h"
#include "tables/tensor_files.h"
#include "tasks/image_graph.h"
#include "tasks/method.h"
#include "tasks/samples.h"
#include "toolchain/dataset.h"
#include "toolchain/feeds.h"
#include "toolchain/source.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;
namespace {

using Signature = std::vector<TensorInfo>;

// One sample in the input's type, as many times as its batch is fixed to.
Tensor Fitted(const Tensor& sample, const TensorInfo& input) {
  const Tensor one = Converted(sample, input.dtype);
  std::vector<int64_t> shape = one.shape();
  shape[0] = FixedSize(input, 0).value_or(1);
  Tensor batch(input.dtype, shape);
  for (int64_t i = 0; i < shape[0]; ++i)
    std::ranges::copy(one.bytes(), batch.mutable_data() + i * one.bytes().size());
  return batch;
}

bool TakesText(const Signature& inputs) {
  static constexpr std::array<std::string_view, 4> kNames{"input_ids", "attention_mask",
                                                          "token_type_ids", "position_ids"};
  return !inputs.empty() && std::ranges::all_of(inputs, [](const TensorInfo& input) {
    return std::ranges::count(kNames, input.name) > 0;
  });
}

Feed TextFeed(const Signature& inputs, const Encoding& encoding) {
  Feed feed;
  for (const TensorInfo& input : inputs) {
    std::vector<int64_t> values = input.name == "token_type_ids" ? encoding.type_ids : encoding.ids;
    if (input.name == "attention_mask") std::ranges::fill(values, 1);
    if (input.name == "position_ids") std::iota(values.begin(), values.end(), 0);
    values.resize(FixedSize(input, 1).value_or(std::ssize(values)));
    feed.push_back(Fitted(MakeTensor<int64_t>({1, std::ssize(values)}, values), input));
  }
  return feed;
}

// `pixels` has its channels last.
Feed ImageFeed(const Signature& inputs, const Tensor& pixels) {
  if (inputs.size() != 1)
    throw DataError("the graph has {} inputs, but an image gives one", inputs.size());
  if (FixedSize(inputs[0], 3) == 3) return {Fitted(pixels, inputs[0])};
  const Node transpose{"Transpose", {0}, {1}, {{"perm", std::vector<int64_t>{0, 3, 1, 2}}}};
  return {Fitted(Evaluate(CallingThread(), transpose, {&pixels, 1})[0], inputs[0])};
}

struct TextReader {
  explicit TextReader(Source& source) {
    const Description& model = source.description();
    const TokenizerFiles files =
        FetchTokenizer(model.files, source.artifact().tokenizer_folder.value_or(model.folder));
    recipe = model.StartRecipe(source.artifact(), source.task(), files.config);
    Tokenizer::Compile(files, tables);
    tokenizer.emplace(tables);
    if (recipe.task == Task::kFillMask)
      model.FindMask(source.artifact(), files.config, *tokenizer, recipe);
  }

  Container tables;
  Recipe recipe;
  std::optional<Tokenizer> tokenizer;
};

Preprocessor PreprocessorOf(Source& source) {
  return Preprocessor(ParseJson(source.description()
                                    .StartRecipe(source.artifact(), source.task(), Json::object())
                                    .preprocessor));
}

Feeds Held(std::string origin, std::vector<Feed> feeds) {
  const size_t count = feeds.size();
  return {std::move(origin), count, [feeds = std::move(feeds)](size_t i) { return feeds[i]; }};
}

std::vector<size_t> Chosen(size_t count, const Json& settings) {
  return ChooseRows(count, settings["samples"], settings.value("shuffle", true), settings["seed"]);
}

Dataset ReadRows(const Json& settings, const Strings& roles, const Notify& warn) {
  Dataset rows(settings, roles);
  if (rows.skipped() > 0) {
    warn(fmt::format("{}: rows left out, as titles or for an empty column: {}",
                     settings["path"].get<std::string>(), rows.skipped()));
  }
  return rows;
}

Paths ImageFiles(const Json& settings, const Notify& warn) {
  const fs::path path = settings["path"].get<std::string>();
  if (!fs::is_directory(path)) return ReadRows(settings, {"image"}, warn).Files("image");
  const Paths all = ImagesUnder(path);
  Paths chosen;
  for (const size_t i : Chosen(all.size(), settings)) chosen.push_back(all[i]);
  return chosen;
}

Feeds TableFeeds(Source& source, const Signature& inputs, const Json& settings,
                 const Notify& warn) {
  const Task task = source.RequireTask();
  if (!TakesText(inputs)) throw DataError("the graph does not take text, so give an .npz file");
  const TaskMethod& method = MethodOf(task);
  Strings roles{std::string(method.input)};
  if (method.reads_pairs()) roles.emplace_back(method.second_input);
  if (!Dataset::HasColumn(settings, roles[0])) {
    roles = {task == Task::kEmbed && Dataset::HasColumn(settings, "sentence1") ? "sentence1"
                                                                               : "text"};
  }
  const auto rows = std::make_shared<Dataset>(ReadRows(settings, roles, warn));
  const auto reader = std::make_shared<TextReader>(source);
  return {settings["path"], rows->size(), [=](size_t i) {
            const std::string& first = rows->Column(roles[0])[i];
            const size_t limit = reader->recipe.most_tokens;
            return TextFeed(inputs, roles.size() == 1
                                        ? reader->tokenizer->Encode(first, limit)
                                        : reader->tokenizer->EncodePair(
                                              first, rows->Column(roles[1])[i], limit));
          }};
}

}  // namespace

Feeds BuiltInFeeds(Source& source, const OnnxModel& model, const Json& config) {
  std::vector<Feed> feeds;
  if (source.task() && TakesImages(*source.task())) {
    for (const auto& sample : ImageSamples(CallingThread(), PreprocessorOf(source))) {
      feeds.push_back(ImageFeed(model.inputs, sample[0]));
    }
    return Held("built-in images", std::move(feeds));
  }
  if (!source.task() || !TakesText(model.inputs))
    return GeneratedFeeds(model, {.settings = config["export"]});
  const TextReader reader(source);
  for (const Encoding& sample : Samples(reader.recipe, *reader.tokenizer))
    feeds.push_back(TextFeed(model.inputs, sample));
  return Held("built-in texts", std::move(feeds));
}

Feeds FileFeeds(Source& source, const OnnxModel& model, const Json& settings, const Notify& warn) {
  if (const std::string path = settings["path"]; IsTensorFile(path)) {
    const Feeds all = TensorFeeds(path, model.inputs, warn);
    return all.Subset(Chosen(all.count, settings));
  }
  if (!TakesImages(source.RequireTask())) return TableFeeds(source, model.inputs, settings, warn);
  const Paths files = ImageFiles(settings, warn);
  return {settings["path"], files.size(),
          [files, inputs = model.inputs, preprocessor = PreprocessorOf(source)](size_t i) {
            const auto file = MappedFile::Open(files[i]);
            const Picture picture =
                At(files[i].string(), [&] { return DecodeImage(file->bytes()); });
            Buffer buffer;
            return ImageFeed(inputs,
                             PixelOperand(CallingThread(), preprocessor, picture, buffer).View());
          }};
}

Paths DataFiles(Source& source, const Json& settings) {
  const fs::path path = settings["path"].get<std::string>();
  Paths files;
  if (!IsTensorFile(path.string()) && TakesImages(source.RequireTask()))
    files = ImageFiles(settings, [](const std::string&) {});
  if (!fs::is_directory(path)) files.push_back(path);
  return files;
}

}  // namespace ingot::toolchain
