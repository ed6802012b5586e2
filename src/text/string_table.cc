#include "text/string_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

namespace ingot {
namespace {

uint32_t Hash(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

}  // namespace

size_t StringTable::Probe(std::span<const Slot> slots, std::string_view strings,
                          std::string_view text, uint32_t hash) {
  for (size_t index = hash;; ++index) {
    index &= slots.size() - 1;
    const Slot& slot = slots[index];
    if (slot.id < 0 || (slot.hash == hash && strings.substr(slot.offset, slot.length) == text)) {
      return index;
    }
  }
}

void StringTable::Build(std::span<const Entry> entries, const std::string& name,
                        Container& container) {
  std::vector<Slot> slots(std::bit_ceil(entries.size() * 2 + 1));
  std::string strings;
  for (const auto& [text, id] : entries) {
    slots[Probe(slots, strings, text, Hash(text))] = {
        Hash(text), static_cast<uint32_t>(strings.size()), static_cast<uint32_t>(text.size()), id};
    strings += text;
  }
  container.Keep(name + " slots", std::move(slots));
  container.Keep(name + " strings", std::move(strings));
}

StringTable::StringTable(const Container& container, const std::string& name)
    : slots_(container.Array<Slot>(name + " slots")), strings_(container.Text(name + " strings")) {}

std::optional<int32_t> StringTable::Find(std::string_view text) const {
  const int32_t id = slots_[Probe(slots_, strings_, text, Hash(text))].id;
  return id < 0 ? std::nullopt : std::optional(id);
}

}  // namespace ingot
