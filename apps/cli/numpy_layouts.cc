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
    return bytes.find('\n', dimensions_ * sizeof(float)) + 1;
  }

  void Commit(FileWriter&, uint64_t rows) const override {
    NpzWriter archive(path_);
    archive.StartArray("embedding", "<f4", std::array{rows, dimensions_});
    ForEachRow([&](Bytes vector, const Json&) { archive.Append(vector); });
    archive.StartArray("truncated", "|b1", std::array{rows});
    ForEachRow([&](Bytes, const Json& values) {
      archive.Append(std::array{static_cast<std::byte>(values["truncated"] == true)});
    });
    for (const std::string& name : columns_) AddColumn(name, rows, archive);
    archive.Commit();
    std::error_code ignored;
    std::filesystem::remove(PartialPath(path_), ignored);
  }

 private:
  void ForEachRow(const std::function<void(Bytes, const Json&)>& visit) const {
    const size_t vector_size = dimensions_ * sizeof(float);
    for (InputStream input(PartialPath(path_)); !input.ended(); input.Fill(true)) {
      while (const size_t size = RowSize(input.buffered())) {
        const std::string_view row = input.buffered().substr(0, size);
        visit(AsBytes(row.substr(0, vector_size)), ParseJson(row.substr(vector_size)));
        input.Consume(size);
      }
    }
  }

  // Whole numbers if every row has one, and otherwise strings, as wide as the longest.
  void AddColumn(const std::string& name, uint64_t rows, NpzWriter& archive) const {
    const auto text_of = [&](const Json& values) {
      return values.value("texts", Json::object()).value(name, "");
    };
    size_t width = 1;
    bool are_numbers = rows > 0;
    ForEachRow([&](Bytes, const Json& values) {
      width = std::max(width, CountCharacters(text_of(values)));
      are_numbers = are_numbers && std::ranges::count(values["numbers"], Json(name)) > 0;
    });
    archive.StartArray(name, are_numbers ? "<i8" : fmt::format("<U{}", width), std::array{rows});
    ForEachRow([&](Bytes, const Json& values) {
      const std::string text = text_of(values);
      if (int64_t number = 0; are_numbers && absl::SimpleAtoi(text, &number)) {
        return archive.Append(std::as_bytes(std::span(&number, 1)));
      }
      std::u32string characters;
      for (size_t at = 0; at < text.size();) characters += NextCharacter(text, at);
      characters.resize(width);
      archive.Append(std::as_bytes(std::span(characters)));
    });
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
