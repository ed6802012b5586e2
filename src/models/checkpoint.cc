#include "models/checkpoint.h"

#include "base/file.h"
#include "base/json.h"
#include "base/sizes.h"
#include "graph/tensors.h"

namespace ingot {
namespace {

// The file is the length of a JSON header, the header, then the data that its offsets refer to.
std::pair<Json, Bytes> SplitHeader(Bytes bytes) {
  const uint64_t length = AsArray<uint64_t>(CheckedRange(bytes, 0, sizeof(uint64_t)))[0];
  if (bytes.size() > sizeof(length) && AsText(bytes)[sizeof(length)] != '{') {
    throw DataError("this is not a safetensors file");
  }
  const Bytes header = CheckedRange(bytes, sizeof(length), length);
  return {ParseJson(AsText(header)), bytes.subspan(sizeof(length) + length)};
}

}  // namespace

void Checkpoint::AddFile(const std::filesystem::path& path) {
  static const std::map<std::string, DType> kFloatTypes = {{"F64", DType::kFloat64},
                                                           {"F32", DType::kFloat32},
                                                           {"F16", DType::kFloat16},
                                                           {"BF16", DType::kBFloat16}};
  const auto file = MappedFile::OpenModelFile(path);
  At(path.string(), [&] {
    const auto [header, data] = SplitHeader(file->bytes());
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      const auto [first, end] = Require<std::array<size_t, 2>>(entry, "data_offsets");
      const size_t start = CheckedAdd(file->bytes().size() - data.size(), first);
      const Bytes bytes = CheckedRange(file->bytes(), start, end - first);
      const auto type = kFloatTypes.find(Require<std::string>(entry, "dtype"));
      tensors_[name] = type == kFloatTypes.end() ? Tensor() : At(name, [&] {
        return Tensor(type->second, Require<std::vector<int64_t>>(entry, "shape"), bytes,
                      Lease(file, bytes));
      });
    }
  });
}

bool Checkpoint::HasAnyUnder(std::string_view prefix) const {
  const auto next = tensors_.lower_bound(prefix);
  return next != tensors_.end() && next->first.starts_with(prefix);
}

const Tensor& Checkpoint::Stored(std::string_view name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) throw DataError("the checkpoint has no tensor {:?}", name);
  if (!IsFloating(found->second.dtype())) {
    throw DataError("the tensor {:?} is not stored as fp32, fp16 or bf16", name);
  }
  return found->second;
}

Tensor Checkpoint::Floats(std::string_view name) const {
  return Converted(Stored(name), DType::kFloat32);
}

}  // namespace ingot
