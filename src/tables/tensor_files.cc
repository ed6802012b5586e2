#include "tables/tensor_files.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <utf8proc.h>
#include <zip.h>

#include <cstring>

#include "base/file.h"
#include "graph/operand.h"
#include "graph/tensors.h"
#include "tables/numpy_files.h"

namespace ingot {
namespace {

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
    std::array<uint8_t, 4> bytes{};
    strings[i / width].append(bytes.begin(),
                              bytes.begin() + utf8proc_encode_char(point, bytes.data()));
  }
  for (std::string& text : strings) text.erase(text.find_last_not_of('\0') + 1);
  return Tensor::Strings(shape, std::move(strings));
}

Tensor PointsOf(const Tensor& strings) {
  std::vector<std::vector<int32_t>> rows(Operand::Of(strings).count());
  size_t width = 1;
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::string_view text = strings.string(i);
    rows[i].resize(text.size());
    const auto count = utf8proc_decompose(reinterpret_cast<const uint8_t*>(text.data()),
                                          std::ssize(text), rows[i].data(), std::ssize(text), {});
    if (count < 0) throw DataError("a string is not UTF-8");
    rows[i].resize(count);
    width = std::max(width, rows[i].size());
  }
  std::vector<int32_t> points(rows.size() * width);
  for (size_t i = 0; i < rows.size(); ++i) std::ranges::copy(rows[i], &points[i * width]);
  return MakeTensor<int32_t>({std::ssize(rows), static_cast<int64_t>(width)}, points);
}

Tensor ParseNpy(const Tensor& file) {
  const std::string_view text = AsText(file.bytes());
  const size_t end = text.find('\n', 12);
  if (!text.starts_with("\x93NUMPY") || end == text.npos)
    throw DataError("it is not a NumPy array");
  const std::string_view header = text.substr(0, end);
  std::vector<int64_t> shape;
  for (const std::string_view size :
       absl::StrSplit(Between(header, "'shape': (", ')'), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(size, &shape.emplace_back())) throw DataError("its shape is not valid");
  }
  const size_t rank = shape.size();
  const std::string_view type = Between(header, "'descr': '", '\'');
  const auto* known = std::ranges::find(kTypes, type, &std::pair<std::string_view, DType>::first);
  const bool has_strings = type.starts_with("<U") &&
                           absl::SimpleAtoi(type.substr(2), &shape.emplace_back()) &&
                           shape.back() > 0;
  if (known == kTypes.end() && !has_strings)
    throw DataError("NumPy's type {:?} is not supported", type);
  Tensor tensor(has_strings ? DType::kInt32 : known->second, shape, file.bytes().subspan(end + 1),
                std::make_shared<Tensor>(file));
  if (header.find("'fortran_order': True") != header.npos)
    tensor = InRowOrder(tensor, std::span(shape).first(rank));
  return has_strings ? StringsOf(tensor) : tensor;
}

Tensor ReadMember(zip_t* archive, uint64_t index, uint64_t size) {
  const Tensor bytes(DType::kUint8, {static_cast<int64_t>(size)});
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen_index(archive, index, 0), zip_fclose);
  // The checksum is compared only by a read that reaches the end.
  char past_end = 0;
  if (!member || std::cmp_not_equal(zip_fread(member.get(), bytes.mutable_data(), size), size) ||
      zip_fread(member.get(), &past_end, 1) != 0)
    throw DataError("it is damaged");
  return bytes;
}

}  // namespace

NamedTensors ReadNpz(const std::filesystem::path& path) {
  constexpr uint64_t kMostBytes = uint64_t{16} << 30;
  const auto file = MappedFile::Open(path);
  return At(path.string(), [&] {
    std::unique_ptr<zip_source_t, decltype(&zip_source_free)> source(
        zip_source_buffer_create(file->bytes().data(), file->bytes().size(), 0, nullptr),
        zip_source_free);
    const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
        zip_open_from_source(source.get(), ZIP_RDONLY, nullptr), zip_discard);
    if (!archive) throw DataError("this is not an .npz file, or it is cut off");
    std::ignore = source.release();  // The archive owns it now.
    NamedTensors tensors;
    uint64_t room = kMostBytes;
    for (int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
      zip_stat_t member;
      if (zip_stat_index(archive.get(), i, 0, &member) != 0) throw DataError("the file is damaged");
      if (member.size > room) throw DataError("its arrays may hold at most 16 GiB");
      room -= member.size;
      const std::string name(absl::StripSuffix(member.name, ".npy"));
      tensors[name] = At(fmt::format("the array {:?}", name),
                         [&] { return ParseNpy(ReadMember(archive.get(), i, member.size)); });
    }
    return tensors;
  });
}

void WriteNpz(const std::filesystem::path& path, const NamedTensors& tensors) {
  NpzWriter writer(path);
  for (const auto& [name, tensor] : tensors) {
    const bool has_strings = tensor.dtype() == DType::kString;
    const auto* known =
        std::ranges::find(kTypes, tensor.dtype(), &std::pair<std::string_view, DType>::second);
    if (known == kTypes.end() && !has_strings)
      throw DataError("{:?} is {}, which an .npz file cannot hold", name, Name(tensor.dtype()));
    const Tensor stored = has_strings ? PointsOf(tensor) : tensor;
    writer.StartArray(
        name, has_strings ? fmt::format("<U{}", stored.shape()[1]) : std::string(known->first),
        std::vector<uint64_t>(tensor.shape().begin(), tensor.shape().end()));
    writer.Append(stored.bytes());
  }
  writer.Commit();
}

}  // namespace ingot
