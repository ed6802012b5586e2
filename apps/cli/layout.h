#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/file_writer.h"
#include "ingot/loading.h"
#include "job.h"
#include "options.h"
#include "tables/input_stream.h"
#include "text_results.h"

namespace ingot::cli {

// How one format lays out results: a head, the rows, and a tail.
class Layout {
 public:
  static std::unique_ptr<Layout> For(Format format, const Options& options, const ModelInfo& model,
                                     const Job& job, const TextStyle& style);
  virtual ~Layout() = default;

  virtual std::string Head() const { return ""; }
  // `position` counts the rows before it. Threads may call this at once.
  virtual std::string Encode(const Row& row, uint64_t position) const = 0;
  virtual std::string Tail() const { return ""; }

  // To go on with a partial file: the size of the head, or of the row, that `bytes` starts with.
  // It is 0 if that is not all there.
  virtual size_t HeadSize(std::string_view /*bytes*/) const { return 0; }
  virtual size_t RowSize(std::string_view bytes) const { return bytes.find('\n') + 1; }

  // Turns the partial file, which has its tail, into the finished one.
  virtual void Commit(FileWriter& partial, uint64_t /*rows*/) const { partial.Commit(); }
};

std::filesystem::path PartialPath(const std::filesystem::path& path);

std::unique_ptr<Layout> NpyLayout(size_t dimensions);
std::unique_ptr<Layout> NpzLayout(const Options& options, size_t dimensions);

}  // namespace ingot::cli
