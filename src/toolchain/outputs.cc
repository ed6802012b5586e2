#include "toolchain/outputs.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/file_writer.h"
#include "base/write_failure.h"
#include "toolchain/commands.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;
namespace {

std::string Hint(const WriteFailure& failure) {
  const auto amount = [](std::optional<uint64_t> bytes) {
    return bytes ? Size(*bytes).text : "an unknown amount";
  };
  const std::string room =
      "`ingot cache prune --max-size SIZE` frees space, and a build with --no-cache needs less";
  switch (failure.os_error()) {
    case ENOSPC:
      return fmt::format("Not enough disk space: {} is needed and {} is free. {}",
                         amount(failure.bytes_needed), amount(failure.bytes_free), room);
    case EDQUOT:
      return fmt::format("Your quota has no room for {}. {}", amount(failure.bytes_needed), room);
    case EFBIG:
      return "The file is larger than the file system or `ulimit -f` allows";
    case EACCES:
    case EPERM:
      return "You may not write there. Check the folder's permissions, or choose another";
    case EROFS:
      return "That file system is mounted read-only. Choose another folder";
    case EIO:
      return "The device reported a failure. Check the disk, or its connection";
    default:
      return "";
  }
}

WriteFailure Explained(WriteFailure failure, const std::string& stage) {
  if (!failure.stage.empty()) return failure;
  failure.stage = stage;
  if (failure.disk_full()) failure.bytes_free = FreeBytes(failure.path());
  const std::string hint = Hint(failure);
  static_cast<Error&>(failure) = {
      ErrorKind::kWrite,
      fmt::format("{}: {}{}{}", stage, failure.what(), hint.empty() ? "" : "\n", hint),
      failure.os_error(), failure.path()};
  return failure;
}

}  // namespace

Error CheckError(const std::string& message) { return {ErrorKind{1}, message}; }

bool IsOurs(const fs::path& path) {
  constexpr size_t kHeader = 64;
  // Of ONNX's producer field, a page or MLIR, saved ranges, and parameters.
  constexpr std::array kMarks{"\x12\x05ingot", " Written by ingot.", R"("generator": "ingot")",
                              R"("producer":"ingot")"};
  std::error_code error;
  if (!fs::is_regular_file(path, error) || fs::is_empty(path, error)) return true;
  const std::string header(MappedFile::Open(path)->text().substr(0, kHeader));
  return std::ranges::any_of(
      kMarks, [&](const char* mark) { return header.find(mark) != std::string::npos; });
}

void RequireOurs(const fs::path& path) {
  if (IsOurs(path)) return;
  throw UsageError("{} exists, and ingot did not write it. Give --overwrite to replace it",
                   path.string());
}

void RequireApart(const std::vector<fs::path>& inputs, const fs::path& path) {
  for (const fs::path& file : inputs) {
    // Replacing an output also removes the data file that is named after it.
    const bool is_its_data = file.filename().string().starts_with(path.filename().string() + ".");
    if (std::error_code error;
        fs::equivalent(file, is_its_data ? path.parent_path() / file.filename() : path, error)) {
      throw UsageError("{} is an input, which is never changed", file.string());
    }
  }
}

void RequireWritable(const fs::path& path, const std::vector<fs::path>& inputs, bool overwrite) {
  RequireApart(inputs, path);
  if (!overwrite) RequireOurs(path);
  const FileWriter trial(path);
}

void RequireWritableBeside(const fs::path& path, const fs::path& output,
                           const std::vector<fs::path>& inputs, bool overwrite) {
  const auto resolved = [](const fs::path& file) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(file), ignored);
  };
  if (resolved(path) == resolved(output)) throw UsageError("{} is the output", path.string());
  RequireWritable(path, inputs, overwrite);
}

std::optional<uint64_t> FreeBytes(fs::path path) {
  std::error_code error;
  path = fs::absolute(path, error);
  while (!fs::exists(path, error) && path.has_relative_path()) path = path.parent_path();
  const fs::space_info space = fs::space(path, error);
  return error ? std::nullopt : std::optional(space.available);
}

void InStage(const std::string& stage, const std::function<void()>& work) {
  try {
    work();
  } catch (const WriteFailure& failure) {
    throw Explained(failure, stage);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kWrite) throw;
    throw Explained(WriteFailure(error, "write"), stage);
  }
}

Report Execute(const std::string& name, Command command, const Request& request) {
  Report report;
  InStage(name, [&] {
    if (!request.page.empty()) {
      if (request.page.extension() != ".html")
        throw UsageError("the report {:?} must end in .html", request.page.string());
      RequireWritable(request.page, {}, request.overwrite);
    }
    report = command(request);
    if (request.page.empty()) return;
    std::string title = "ingot " + name;
    for (const std::string& model : request.models) title += " " + model;
    WriteFile(request.page, AsBytes(HtmlOf(title, report)));
    request.notify("Wrote " + request.page.string());
  });
  return report;
}

}  // namespace ingot::toolchain
