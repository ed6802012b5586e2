#include "toolchain/digests.h"

#include <absl/strings/escaping.h>
#include <openssl/sha.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/sizes.h"
#include "base/threads.h"

namespace ingot::toolchain {

namespace fs = std::filesystem;

std::string Sha256(Bytes bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return absl::BytesToHexString(AsText(std::as_bytes(std::span(digest))));
}

Json Listing(const fs::path& folder, const fs::path& name) {
  const auto file = MappedFile::Open(folder / name);
  return {{"name", name}, {"size", file->bytes().size()}, {"sha256", Sha256(file->bytes())}};
}

std::string Fingerprint(const std::vector<fs::path>& files) {
  constexpr size_t kPart = size_t{8} << 20;
  std::string hashes;
  for (const fs::path& path : files) {
    const auto file = MappedFile::Open(path);
    std::vector<XXH128_hash_t> parts(DivideUp(file->bytes().size(), kPart));
    SharedPool(0)->ParallelFor(parts.size(), [&](size_t i) {
      const Bytes rest = file->bytes().subspan(i * kPart);
      parts[i] = XXH3_128bits(rest.data(), std::min(rest.size(), kPart));
    });
    hashes += Sha256(std::as_bytes(std::span(parts)));
  }
  return hashes;
}

}  // namespace ingot::toolchain
