#include "tables/tensor_files.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <simdjson.h>
#include <utf8proc.h>

#include <cstring>
#include <utility>

#include "base/file.h"
#include "graph/operand.h"
#include "graph/tensors.h"
#include "tables/numpy_files.h"
#include "text/characters.h"

namespace ingot {
namespace {

constexpr std::string_view kNpyMark = "\x93NUMPY";

constexpr auto kTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"|b1", DType::kBool},
    {"|i1", DType::kInt8},
    {"|u1", DType::kUint8},
    {"<i2", DType::kInt16},
    {"<u2", DType::kUint16},
    {"<i4", DType::kInt32},
    {"<u4", DType::kUint32},
    {"<i8", DType::kInt64},
    {"<u8", DType::kUint64},
    {"<f2", DType::kFloat16},
    {"<f4", DType::kFloat32},
    {"<f8", DType::kFloat64},
});

// In a header such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
std::string_view Between(std::string_view header, std::string_view before, char after) {
  const size_t first = header.find(before);
  const size_t end = first == header.npos ? first : header.find(after, first + before.size());
  if (end == header.npos) throw DataError("it is not an array of plain numbers or strings");
  return header.substr(first + before.size(), end - first - before.size());
}

// NumPy saves a transposed array with its first axis innermost.
Tensor InRowOrder(const Tensor& stored, std::span<const int64_t> shape) {
  const Tensor ordered(stored.dtype(), stored.shape());
  const auto count = static_cast<size_t>(Count(Shape(shape.begin(), shape.end())).value());
  for (size_t i = 0; i < count; ++i) {
    size_t place = 0;
    for (size_t axis = 0, rest = i; axis < shape.size(); rest /= shape[axis++])
      place = place * shape[axis] + rest % shape[axis];
    const size_t unit = stored.bytes().size() / count;
    std::memcpy(ordered.mutable_data() + place * unit, &stored.bytes()[i * unit], unit);
  }
  return ordered;
}

// Rows of code points, padded with zeros.
Tensor StringsOf(const Tensor& points) {
  std::vector<int64_t> shape = points.shape();
  const size_t width = shape.back();
  shape.pop_back();
  std::vector<std::string> strings(points.elements<int32_t>().size() / width);
  for (size_t i = 0; i < strings.size() * width; ++i) {
    const int32_t point = points.elements<int32_t>()[i];
    if (utf8proc_codepoint_valid(point) == 0) throw DataError("a string is not valid Unicode");
    strings[i / width] += Utf8(point).view();
  }
  for (std::string& text : strings) text.erase(text.find_last_not_of('\0') + 1);
  return Tensor::Strings(shape, std::move(strings));
}

Tensor WithBytesSwapped(const Tensor& stored) {
  const Tensor swapped(stored.dtype(), stored.shape());
  const size_t unit = ByteSize(stored.dtype());
  for (size_t at = 0; at < stored.bytes().size(); at += unit)
    std::ranges::reverse_copy(stored.bytes().subspan(at, unit), swapped.mutable_data() + at);
  return swapped;
}

Tensor ParseNpy(const Tensor& file) {
  const std::string_view text = AsText(file.bytes());
  const size_t end = text.find('\n', 12);
  if (!text.starts_with(kNpyMark) || end == text.npos) throw DataError("it is not a NumPy array");
  const std::string_view header = text.substr(0, end);
  std::vector<int64_t> shape;
  for (const std::string_view size :
       absl::StrSplit(Between(header, "'shape': (", ')'), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(size, &shape.emplace_back())) throw DataError("its shape is not valid");
  }
  const size_t rank = shape.size();
  const std::string_view stated = Between(header, "'descr': '", '\'');
  const bool is_big_endian = stated.starts_with('>');
  const std::string type = (is_big_endian ? "<" : "") + std::string(stated.substr(is_big_endian));
  const auto* known = std::ranges::find(kTypes, type, &std::pair<std::string_view, DType>::first);
  const bool has_strings = type.starts_with("<U") &&
                           absl::SimpleAtoi(type.substr(2), &shape.emplace_back()) &&
                           shape.back() > 0;
  if (known == kTypes.end() && !has_strings)
    throw DataError("NumPy's type {:?} is not supported", stated);
  Tensor tensor(has_strings ? DType::kInt32 : known->second, shape, file.bytes().subspan(end + 1),
                std::make_shared<Tensor>(file));
  if (is_big_endian) tensor = WithBytesSwapped(tensor);
  if (header.find("'fortran_order': True") != header.npos)
    tensor = InRowOrder(tensor, std::span(shape).first(rank));
  return has_strings ? StringsOf(tensor) : tensor;
}

ZipMember StringsMember(const std::string& name, const Tensor& strings,
                        std::span<const uint64_t> shape) {
  const size_t count = Operand::Of(strings).count();
  size_t width = 1;
  for (size_t i = 0; i < count; ++i) {
    if (!simdjson::validate_utf8(strings.string(i)))
      throw DataError("a string of {:?} is not UTF-8", name);
    width = std::max(width, CountCharacters(strings.string(i)));
  }
  return NpzMember(name, fmt::format("<U{}", width), shape,
                   [=, next = size_t{0}, element = std::string()]() mutable {
                     element = next < count ? NpyString(strings.string(next++), width) : "";
                     return AsBytes(element);
                   });
}

ZipMember MemberOf(const std::string& name, const Tensor& tensor) {
  const std::vector<uint64_t> shape(tensor.shape().begin(), tensor.shape().end());
  if (tensor.dtype() == DType::kString) return StringsMember(name, tensor, shape);
  const auto* known =
      std::ranges::find(kTypes, tensor.dtype(), &std::pair<std::string_view, DType>::second);
  if (known == kTypes.end())
    throw DataError("{:?} is {}, which an .npz file cannot hold", name, Name(tensor.dtype()));
  return NpzMember(name, known->first, shape,
                   [rest = tensor.bytes()]() mutable { return std::exchange(rest, {}); });
}

}  // namespace

bool IsTensorFile(std::string_view path) {
  return absl::EndsWithIgnoreCase(path, ".npz") || absl::EndsWithIgnoreCase(path, ".npy");
}

NamedTensors ReadTensors(const std::filesystem::path& path, std::span<const TensorInfo> inputs) {
  const auto file = MappedFile::Open(path);
  NamedTensors tensors;
  At(path.string(), [&] {
    if (!file->text().starts_with(kNpyMark)) {
      return ReadZip(file->bytes(), [&](const std::string& member, const Tensor& bytes) {
        const std::string name(absl::StripSuffix(member, ".npy"));
        tensors[name] = At(fmt::format("the array {:?}", name), [&] { return ParseNpy(bytes); });
      });
    }
    if (inputs.size() != 1) {
      throw DataError("it holds one array, but the model has {} inputs. numpy.savez names several",
                      inputs.size());
    }
    tensors[inputs[0].name] =
        ParseNpy(Tensor(DType::kUint8, {std::ssize(file->bytes())}, file->bytes(), file));
  });
  return tensors;
}

void WriteNpz(const std::filesystem::path& path, const NamedTensors& tensors) {
  std::vector<ZipMember> members;
  for (const auto& [name, tensor] : tensors) members.push_back(MemberOf(name, tensor));
  WriteZip(path, std::move(members));
}

}  // namespace ingot
