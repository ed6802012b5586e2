#include "onnx/document_file.h"

#include <xxhash.h>

#include <algorithm>
#include <climits>

#include "base/file_writer.h"
#include "base/sizes.h"
#include "base/write_failure.h"

namespace ingot {
namespace fs = std::filesystem;
namespace {

using Proto = onnx::TensorProto;

constexpr size_t kSmallestExternal = 1024;
constexpr size_t kPage = 4096;
constexpr size_t kHashDigits = 16;

struct Weight {
  Proto* tensor;
  OnnxDocument::Data data;
  size_t offset = 0;
};

// Takes the data of the large tensors out of `copy`.
std::vector<Weight> TakeWeights(const OnnxDocument& document, onnx::ModelProto& copy) {
  std::vector<Weight> weights;
  ForEachTensor(copy, [&](Proto& tensor) {
    if (tensor.data_type() == Proto::STRING) return;
    OnnxDocument::Data data = document.DataOf(tensor);
    if (data.bytes.size() < kSmallestExternal) return;
    tensor.clear_data_location();
    tensor.clear_external_data();
    tensor.clear_raw_data();
    tensor.clear_float_data();
    tensor.clear_double_data();
    tensor.clear_int32_data();
    tensor.clear_int64_data();
    tensor.clear_uint64_data();
    weights.push_back({&tensor, std::move(data)});
  });
  return weights;
}

size_t TotalSize(const std::vector<Weight>& weights) {
  size_t total = 0;
  for (const Weight& weight : weights) total += weight.data.bytes.size();
  return total;
}

std::string Serialized(onnx::ModelProto& model, const std::vector<Weight>& inside) {
  constexpr size_t kMostOverhead = 32;  // Of a field's tag and length, and those around it.
  const size_t size = model.ByteSizeLong() + TotalSize(inside) + inside.size() * kMostOverhead;
  if (size > INT_MAX) {
    throw UsageError("the model has {} bytes, but one ONNX file holds less than 2 GiB", size);
  }
  for (const Weight& weight : inside) weight.tensor->set_raw_data(AsText(weight.data.bytes));
  return model.SerializeAsString();
}

// Returns the name of the data file.
std::string PlaceOutside(std::vector<Weight>& weights, const std::string& model_file) {
  uint64_t hash = 0;
  size_t end = 0;
  for (Weight& weight : weights) {
    const Bytes bytes = weight.data.bytes;
    weight.offset = RoundUp(end, bytes.size() >= kPage ? kPage : kCacheLine);
    end = weight.offset + bytes.size();
    hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  }
  std::string name = fmt::format("{}.{:0{}x}.data", model_file, hash, kHashDigits);
  for (const Weight& weight : weights) {
    weight.tensor->set_data_location(Proto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", name),
                                     {"offset", std::to_string(weight.offset)},
                                     {"length", std::to_string(weight.data.bytes.size())}}) {
      auto& entry = *weight.tensor->add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }
  return name;
}

void WriteData(const fs::path& path, const std::vector<Weight>& weights) {
  static constexpr std::array<std::byte, kPage> kPadding{};
  FileWriter writer(path);
  for (const Weight& weight : weights) {
    writer.Append(Bytes(kPadding).first(weight.offset - writer.size()));
    writer.Append(weight.data.bytes);
  }
  writer.Commit();
}

// The data files that an earlier SaveOnnx() made for the model now at `path`. Files that merely
// have such a name may belong to a copy of an older model, and stay.
std::vector<fs::path> DataFilesOf(const fs::path& path) {
  const std::string stem = path.filename().string() + ".";
  std::vector<fs::path> files;
  try {
    OnnxDocument::Read(path, [&](const fs::path& location) {
      const std::string name = location.string();
      if (name.starts_with(stem) && name.substr(stem.size()).find(".data") == kHashDigits) {
        files.push_back(path.parent_path() / location);
      }
      return path.parent_path() / location;
    });
  } catch (const Error&) {
    // What is not a model has no data files, and a damaged one has those found so far.
    return files;
  }
  return files;
}

}  // namespace

std::vector<fs::path> SaveOnnx(const OnnxDocument& document, const fs::path& path,
                               size_t external_from) {
  onnx::ModelProto model = document.proto();
  model.set_producer_name("ingot");
  model.set_producer_version(INGOT_VERSION);
  std::vector<Weight> weights = TakeWeights(document, model);
  const bool is_external = !weights.empty() && TotalSize(weights) >= external_from;
  const fs::path data =
      is_external ? path.parent_path() / PlaceOutside(weights, path.filename()) : fs::path();
  const std::string bytes = Serialized(model, is_external ? std::vector<Weight>() : weights);
  const std::vector<fs::path> superseded = DataFilesOf(path);

  std::error_code ignored;
  Needing(bytes.size() + (is_external ? TotalSize(weights) : 0), [&] {
    FileWriter writer(path);
    writer.Append(AsBytes(bytes));
    const bool data_is_new = is_external && !fs::exists(data, ignored);
    if (is_external) WriteData(data, weights);
    try {
      writer.Commit();
    } catch (const Error&) {
      if (data_is_new) fs::remove(data, ignored);
      throw;
    }
  });
  for (const fs::path& old : superseded) {
    if (old != data) fs::remove(old, ignored);
  }
  return is_external ? std::vector{path, data} : std::vector{path};
}

}  // namespace ingot
