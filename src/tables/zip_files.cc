#include "tables/zip_files.h"

#include <zip.h>

#include <algorithm>
#include <deque>
#include <exception>
#include <utility>

#include "base/error.h"
#include "base/file_writer.h"

namespace ingot {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

// Takes over `source`. Null if it is no archive.
Archive Open(zip_source_t* source, int flags) {
  Archive archive(zip_open_from_source(source, flags, nullptr), zip_discard);
  if (!archive) zip_source_free(source);
  return archive;
}

// A stream of libzip's that is ours to carry out. An exception cannot cross the library, so it
// waits in `failure`.
class Stream {
 public:
  using Act = std::function<int64_t(zip_source_cmd_t, std::span<std::byte>)>;

  Stream(int64_t commands, Act act, std::exception_ptr& failure)
      : commands_(commands), act_(std::move(act)), failure_(failure) {}

  zip_source_t* NewSource() { return zip_source_function_create(Answer, this, nullptr); }

 private:
  static zip_int64_t Answer(void* stream, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    const Stream& self = *static_cast<Stream*>(stream);
    if (command == ZIP_SOURCE_SUPPORTS) return self.commands_;
    if (command == ZIP_SOURCE_STAT) return sizeof(zip_stat_t);
    if (command == ZIP_SOURCE_ERROR) {
      const zip_error_t error{.zip_err = ZIP_ER_CANCELLED};
      return zip_error_to_data(&error, data, size);
    }
    try {
      return self.act_(command, {static_cast<std::byte*>(data), size});
    } catch (...) {
      self.failure_ = std::current_exception();
      return -1;
    }
  }

  int64_t commands_;
  Act act_;
  std::exception_ptr& failure_;
};

Stream::Act Reading(Pieces next) {
  return [next = std::move(next), rest = Bytes(), has_ended = false](
             zip_source_cmd_t command, std::span<std::byte> out) mutable -> int64_t {
    if (command != ZIP_SOURCE_READ) return 0;
    if (rest.empty() && !has_ended) rest = next();
    has_ended = rest.empty();
    const Bytes part = rest.first(std::min(rest.size(), out.size()));
    std::ranges::copy(part, out.begin());
    rest = rest.subspan(part.size());
    return std::ssize(part);
  };
}

// The library goes back to a member's header once it knows the size and the checksum.
Stream::Act Writing(FileWriter& file) {
  return [&file, at = int64_t{0}](zip_source_cmd_t command, Bytes data) mutable -> int64_t {
    if (command == ZIP_SOURCE_TELL_WRITE) return at;
    if (command == ZIP_SOURCE_SEEK_WRITE) {
      at = zip_source_seek_compute_offset(at, file.size(), const_cast<std::byte*>(data.data()),
                                          data.size(), nullptr);
      return std::min<int64_t>(at, 0);
    }
    if (command != ZIP_SOURCE_WRITE) return 0;
    std::cmp_equal(at, file.size()) ? file.Append(data) : file.Overwrite(at, data);
    at += std::ssize(data);
    return std::ssize(data);
  };
}

bool Add(zip_t* archive, const std::string& name, zip_source_t* source) {
  constexpr uint16_t kStartOf1980 = 0x21;
  const int64_t index = zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) zip_source_free(source);
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kStartOf1980, 0) == 0;
}

Tensor ReadMember(zip_t* archive, const zip_stat_t& listed) {
  const Tensor bytes(DType::kUint8, {static_cast<int64_t>(listed.size)});
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen_index(archive, listed.index, 0), zip_fclose);
  // The checksum is compared only by a read that reaches the end.
  char past_end = 0;
  if (!member ||
      std::cmp_not_equal(zip_fread(member.get(), bytes.mutable_data(), listed.size), listed.size) ||
      zip_fread(member.get(), &past_end, 1) != 0)
    throw DataError("its member {:?} is damaged", listed.name);
  return bytes;
}

}  // namespace

void WriteZip(const std::filesystem::path& path, std::vector<ZipMember> members) {
  FileWriter file(path);
  std::exception_ptr failure;
  std::deque<Stream> streams;
  Archive archive =
      Open(streams.emplace_back(ZIP_SOURCE_SUPPORTS_WRITABLE, Writing(file), failure).NewSource(),
           ZIP_TRUNCATE);
  if (!archive) throw std::bad_alloc();
  const auto require = [&](bool holds) {
    if (failure) std::rethrow_exception(failure);
    if (!holds) throw DataError("{}: {}", path.string(), zip_strerror(archive.get()));
  };
  require(zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1) ==
          0);
  for (auto& [name, contents] : members) {
    streams.emplace_back(ZIP_SOURCE_SUPPORTS_READABLE, Reading(std::move(contents)), failure);
    require(Add(archive.get(), name, streams.back().NewSource()));
  }
  const bool is_closed = zip_close(archive.get()) == 0;
  if (is_closed) std::ignore = archive.release();
  require(is_closed);
  file.Commit();
}

void ReadZip(Bytes file, const std::function<void(const std::string&, const Tensor&)>& visit) {
  const Archive archive =
      Open(zip_source_buffer_create(file.data(), file.size(), 0, nullptr), ZIP_RDONLY);
  if (!archive) throw DataError("this is not an .npz or .npy file, or it is cut off");
  uint64_t room = uint64_t{16} << 30;
  for (int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), i, 0, &member) != 0) throw DataError("the file is damaged");
    if (member.size > room) throw DataError("its arrays may hold at most 16 GiB");
    room -= member.size;
    visit(member.name, ReadMember(archive.get(), member));
  }
}

}  // namespace ingot
