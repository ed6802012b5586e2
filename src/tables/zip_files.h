#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "ingot/tensor.h"

namespace ingot {

// Each call gives the next piece of some bytes, valid until the call after. The last one is empty.
using Pieces = std::function<Bytes()>;

struct ZipMember {
  std::string name;
  Pieces contents;
};

// Stores the members uncompressed, without holding any. Equal members give equal bytes.
void WriteZip(const std::filesystem::path& path, std::vector<ZipMember> members);

// Calls `visit` with the name and the bytes of each member. Refuses more than 16 GiB in all.
void ReadZip(Bytes file, const std::function<void(const std::string&, const Tensor&)>& visit);

}  // namespace ingot
