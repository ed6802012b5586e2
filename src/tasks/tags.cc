#include "tasks/tags.h"

#include <algorithm>
#include <array>
#include <map>

namespace ingot {

Tag::Tag(std::string_view label) : category(label), closes(is_outside()) {
  if (label.size() < 3 || label[1] != '-') return;
  if (std::string_view("BIESLU").find(label[0]) == label.npos) return;
  category.remove_prefix(2);
  opens = label[0] == 'B' || label[0] == 'S' || label[0] == 'U';
  closes = label[0] != 'B' && label[0] != 'I';
}

std::optional<SpanScheme> SpanScheme::Of(const std::vector<std::string>& labels) {
  std::optional<uint32_t> outside;
  std::map<std::string_view, std::array<std::optional<uint32_t>, 4>> found;
  for (uint32_t id = 0; id < labels.size(); ++id) {
    const Tag tag(labels[id]);
    (tag.is_outside() ? outside : found[tag.category][2 * tag.closes + tag.opens]) = id;
  }
  if (!outside) return std::nullopt;
  SpanScheme scheme{*outside};
  for (const auto& [category, ids] : found) {
    const auto [inside, begin, end, single] = ids;
    if (!inside || !begin || !end || !single) return std::nullopt;
    scheme.categories.push_back({*begin, *inside, *end, *single});
  }
  return scheme.labels() == labels.size() ? std::optional(scheme) : std::nullopt;
}

}  // namespace ingot
