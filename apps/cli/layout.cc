#include "layout.h"

#include <fmt/format.h>

#include "json_results.h"

namespace ingot::cli {
namespace {

class TextLayout : public Layout {
 public:
  explicit TextLayout(const TextStyle& style) : style_(style) {}
  std::string Encode(const Row& row, uint64_t) const override { return TextOf(row, style_); }

 private:
  TextStyle style_;
};

class JsonLinesLayout : public Layout {
 public:
  explicit JsonLinesLayout(const TaskMethod& method) : method_(method) {}
  std::string Encode(const Row& row, uint64_t) const override {
    return JsonOf(row, method_) += '\n';
  }

 private:
  const TaskMethod& method_;
};

// The head and each row end a line, so a row's comma starts the next.
class JsonLayout : public Layout {
 public:
  JsonLayout(const ModelInfo& model, const TaskMethod& method)
      : model_(model.ToJson()), method_(method) {}

  std::string Head() const override {
    return fmt::format("{{\"schema_version\":1,\"model\":{},\"results\":[\n", model_);
  }
  std::string Encode(const Row& row, uint64_t position) const override {
    return (position == 0 ? ' ' : ',') + JsonOf(row, method_) + '\n';
  }
  std::string Tail() const override { return "]}\n"; }

  size_t HeadSize(std::string_view bytes) const override { return Layout::RowSize(bytes); }
  size_t RowSize(std::string_view bytes) const override {
    return bytes.starts_with(']') ? 0 : Layout::RowSize(bytes);
  }

 private:
  std::string model_;
  const TaskMethod& method_;
};

}  // namespace

std::filesystem::path PartialPath(const std::filesystem::path& path) {
  return FollowLinks(path).string() + ".partial";
}

std::unique_ptr<Layout> Layout::For(Format format, const Options& options, const ModelInfo& model,
                                    const Job& job, const TextStyle& style) {
  if (format == Format::kText) return std::make_unique<TextLayout>(style);
  if (format == Format::kJson) return std::make_unique<JsonLayout>(model, job.method());
  if (format == Format::kJsonLines) return std::make_unique<JsonLinesLayout>(job.method());
  return format == Format::kNpy ? NpyLayout(job.dimensions())
                                : NpzLayout(options, job.dimensions());
}

}  // namespace ingot::cli
