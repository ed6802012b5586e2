#include <absl/strings/numbers.h>

#include <array>

#include "base/json_text.h"
#include "layout.h"
#include "tables/numpy_files.h"
#include "text/characters.h"

namespace ingot::cli {
namespace {

// A row without a result gets zeros.
std::string VectorBytes(const Row& row, size_t dimensions) {
  if (row.error) return std::string(dimensions * sizeof(float), '\0');
  return std::string(AsText(std::as_bytes(std::span(std::get<std::vector<float>>(row.result)))));
}

class Npy : public Layout {
 public:
  explicit Npy(size_t dimensions) : dimensions_(dimensions) {}

  std::string Head() const override { return Header(0); }
  std::string Encode(const Row& row, uint64_t) const override {
    return VectorBytes(row, dimensions_);
  }
  size_t HeadSize(std::string_view bytes) const override {
    return bytes.size() < kNpyHeaderSize ? 0 : kNpyHeaderSize;
  }
  size_t RowSize(std::string_view bytes) const override {
    return bytes.size() < dimensions_ * sizeof(float) ? 0 : dimensions_ * sizeof(float);
  }
  void Commit(FileWriter& partial, uint64_t rows) const override {
    partial.Overwrite(0, AsBytes(Header(rows)));
    partial.Commit();
  }

 private:
  std::string Header(uint64_t rows) const {
    return NpyHeader("<f4", std::array{rows, dimensions_});
  }

  uint64_t dimensions_;
};

// An archive holds one whole array after another. So the partial file is a list of rows, each a
// vector and then a line of JSON with its other values, and the archive is made from it at the end.
class Npz : public Layout {
 public:
  Npz(const Options& options, size_t dimensions)
      : path_(options.output), columns_(options.kept), dimensions_(dimensions) {
    if (options.records_errors) columns_.emplace_back("error");
  }

  std::string Encode(const Row& row, uint64_t) const override {
    // Kept numbers go as text too, which loses no digits.
    Json values = {{"truncated", row.truncated}, {"numbers", Json::array()}};
    for (const Field& field : row.kept) {
      values["texts"][field.name] = field.value;
      if (int64_t n = 0; !field.is_text && absl::SimpleAtoi(field.value, &n)) {
        values["numbers"].push_back(field.name);
      }
    }
    if (row.error) values["texts"]["error"] = Located(row.place, *row.error).what();
    return VectorBytes(row, dimensions_) + Dump(values) + '\n';
  }

  size_t RowSize(std::string_view bytes) const override {
    return bytes.find('\n', vector_size()) + 1;
  }

  void Commit(FileWriter&, uint64_t rows) const override {
    const auto vector_of = [&](std::string_view row) { return std::string(row, 0, vector_size()); };
    const auto flag_of = [&](std::string_view row) {
      return std::string(1, ValuesIn(row)["truncated"] == true ? '\1' : '\0');
    };
    std::vector<ZipMember> arrays{
        NpzMember("embedding", "<f4", std::array{rows, dimensions_}, FromEachRow(vector_of)),
        NpzMember("truncated", "|b1", std::array{rows}, FromEachRow(flag_of))};
    for (const std::string& name : columns_) arrays.push_back(Column(name, rows));
    WriteZip(path_, std::move(arrays));
    std::error_code ignored;
    std::filesystem::remove(PartialPath(path_), ignored);
  }

 private:
  size_t vector_size() const { return dimensions_ * sizeof(float); }
  Json ValuesIn(std::string_view row) const { return ParseJson(row.substr(vector_size())); }

  // Of the partial file. Empty after the last, and valid until the next call.
  std::string_view NextRow(InputStream& input) const {
    while (RowSize(input.buffered()) == 0 && !input.ended()) input.Fill(true);
    const std::string_view row = input.buffered().substr(0, RowSize(input.buffered()));
    input.Consume(row.size());
    return row;
  }

  Pieces FromEachRow(std::function<std::string(std::string_view)> element_of) const {
    constexpr size_t kPieceSize = size_t{64} << 10;
    return [this, element_of = std::move(element_of), piece = std::string(),
            input = std::make_shared<InputStream>(PartialPath(path_))]() mutable {
      piece.clear();
      for (std::string_view row; piece.size() < kPieceSize && !(row = NextRow(*input)).empty();)
        piece += element_of(row);
      return AsBytes(piece);
    };
  }

  // Whole numbers if every row has one, and otherwise strings, as wide as the longest.
  ZipMember Column(const std::string& name, uint64_t rows) const {
    const auto text_of = [name](const Json& values) {
      return values.value("texts", Json::object()).value(name, "");
    };
    size_t width = 1;
    bool are_numbers = rows > 0;
    InputStream input(PartialPath(path_));
    for (std::string_view row; !(row = NextRow(input)).empty();) {
      const Json values = ValuesIn(row);
      width = std::max(width, CountCharacters(text_of(values)));
      are_numbers = are_numbers && std::ranges::count(values["numbers"], Json(name)) > 0;
    }
    return NpzMember(name, are_numbers ? "<i8" : fmt::format("<U{}", width), std::array{rows},
                     FromEachRow([=, this](std::string_view row) {
                       const std::string text = text_of(ValuesIn(row));
                       if (int64_t number = 0; are_numbers && absl::SimpleAtoi(text, &number))
                         return std::string(AsText(std::as_bytes(std::span(&number, 1))));
                       return NpyString(text, width);
                     }));
  }

  std::filesystem::path path_;
  std::vector<std::string> columns_;
  uint64_t dimensions_;
};

}  // namespace

std::unique_ptr<Layout> NpyLayout(size_t dimensions) { return std::make_unique<Npy>(dimensions); }

std::unique_ptr<Layout> NpzLayout(const Options& options, size_t dimensions) {
  return std::make_unique<Npz>(options, dimensions);
}

}  // namespace ingot::cli
