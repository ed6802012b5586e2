#include "base/json.h"

#include <algorithm>
#include <unordered_map>

#include "base/file.h"
#include "base/packed_json.h"

namespace ingot {
namespace {

// Makes a value from the parser's events. The library's own builder searches an object for each new
// key, and sets no limit on the depth, though copying and printing a value recurse.
class Builder final : public Json::json_sax_t {
 public:
  static Json Build(std::string_view bytes, Json::input_format_t format, size_t deepest) {
    Builder builder(bytes, deepest);
    Json::sax_parse(bytes, &builder, format);
    return std::move(builder.open_[0].items.at(0));
  }

  bool null() override { return Add(nullptr); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override { return Add(value); }
  bool number_float(double value, const std::string&) override { return Add(value); }
  bool string(std::string& value) override { return Add(std::move(value)); }
  bool binary(Json::binary_t&) override { return Add(nullptr); }
  bool start_object(size_t) override { return Open(); }
  bool start_array(size_t) override { return Open(); }
  bool end_array() override { return Close(std::move(open_.back().items)); }

  bool key(std::string& name) override {
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  // A key that is repeated keeps its first place and its last value, as in Python.
  bool end_object() override {
    auto& [keys, items] = open_.back();
    Json::object_t object;
    object.reserve(keys.size());
    std::unordered_map<std::string_view, Json*> places;
    for (size_t i = 0; i < keys.size(); ++i) {
      Json*& place = places[keys[i]];
      if (place == nullptr) place = &object.emplace_back(keys[i], nullptr).second;
      *place = std::move(items[i]);
    }
    return Close(std::move(object));
  }

  bool parse_error(size_t byte, const std::string&, const Json::exception& error) override {
    if (dynamic_cast<const Json::out_of_range*>(&error) != nullptr)
      throw DataError("the JSON holds a number that is too large");
    if (byte > bytes_.size()) throw DataError("the JSON is cut off");
    if (bytes_.starts_with("\xFF\xFE") || bytes_.starts_with("\xFE\xFF"))
      throw DataError("it is UTF-16. Save it as UTF-8");
    const std::string_view read = bytes_.substr(0, byte - 1);
    throw DataError(
        "not valid JSON at line {}, column {}. JSON has only double quotes, and no comments, NaN "
        "or comma before a closing bracket",
        std::ranges::count(read, '\n') + 1, read.size() - read.rfind('\n'));
  }

 private:
  struct Unfinished {
    std::vector<std::string> keys;
    Json::array_t items;
  };

  Builder(std::string_view bytes, size_t deepest) : bytes_(bytes), deepest_(deepest) {}

  bool Add(Json value) {
    open_.back().items.push_back(std::move(value));
    return true;
  }

  bool Open() {
    if (open_.size() > deepest_) throw DataError("the JSON is nested more than {} deep", deepest_);
    open_.emplace_back();
    return true;
  }

  bool Close(Json value) {
    open_.pop_back();
    return Add(std::move(value));
  }

  std::string_view bytes_;
  size_t deepest_;
  std::vector<Unfinished> open_{1};
};

}  // namespace

Json ParseJson(std::string_view text) {
  // The limit of safetensors' own reader for a header, which is the largest JSON that comes here.
  constexpr size_t kMostBytes = 100'000'000;
  constexpr size_t kDeepest = 100;
  if (text.size() > kMostBytes) throw DataError("the JSON is longer than 100 MB");
  return Builder::Build(text, Json::input_format_t::json, kDeepest);
}

Json ReadJson(const std::filesystem::path& path) {
  const auto file = MappedFile::OpenModelFile(path);
  return At(path.string(), [&] { return ParseJson(file->text()); });
}

std::string PackJson(const Json& value) {
  std::string bytes;
  Json::to_msgpack(value, bytes);
  return bytes;
}

Json UnpackJson(std::string_view bytes) {
  constexpr size_t kDeepest = 256;  // A subgraph takes five levels.
  return Builder::Build(bytes, Json::input_format_t::msgpack, kDeepest);
}

}  // namespace ingot
