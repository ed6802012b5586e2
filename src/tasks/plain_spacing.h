#pragma once

#include <string>
#include <string_view>

namespace ingot {

// Respells a text for a model, with a space for each no-break space and "\n" for "\r\n", and keeps
// the original. Models saw few of those: an address between no-break spaces can go unnoticed.
class PlainSpacing {
 public:
  // The next of the plain text. A piece may end anywhere.
  std::string Add(std::string_view piece, bool at_end);
  // The original of the next `plain_bytes`, which is then forgotten.
  std::string Take(size_t plain_bytes);

 private:
  std::string original_;
  size_t taken_ = 0;
  size_t respelled_ = 0;
};

}  // namespace ingot
