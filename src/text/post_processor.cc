#include "text/post_processor.h"

#include <algorithm>

#include "text/characters.h"
#include "text/component.h"

namespace ingot {
namespace {

int32_t IdFrom(const Json& id) {
  if (!id.is_number_integer() || id < 0 || id > INT32_MAX)
    throw DataError("a special token cannot have the id {}", id.dump());
  return id;
}

}  // namespace

PostProcessor::PostProcessor(const Json& components) {
  bool has_template = false;
  for (const Json& component : components) {
    const std::string type = TypeOf(component);
    const auto id = [&](const char* key) { return IdFrom(component.at(key).at(1)); };
    if (type == "ByteLevel" || type == "RobertaProcessing") {
      trims_offsets_ = trims_offsets_ || Find<bool>(component, "trim_offsets").value_or(true);
      space_was_added_ = Find<bool>(component, "add_prefix_space").value_or(true);
    }
    if (type == "ByteLevel") continue;
    if (std::exchange(has_template, true)) throw Unsupported("second post-processor", type);
    if (type == "TemplateProcessing") {
      single_ = SlotsOf(component, false);
      pair_ = SlotsOf(component, true);
    } else if (type == "BertProcessing") {
      pair_ = single_ = {{id("cls"), 0}, {kFirst, 0}, {id("sep"), 0}};
      pair_.insert(pair_.end(), {{kSecond, 1}, {id("sep"), 1}});
    } else if (type == "RobertaProcessing") {
      pair_ = single_ = {{id("cls"), 0}, {kFirst, 0}, {id("sep"), 0}};
      pair_.insert(pair_.end(), {{id("sep"), 0}, {kSecond, 0}, {id("sep"), 0}});
    } else {
      throw Unsupported("post-processor", type);
    }
  }
}

std::vector<PostProcessor::Slot> PostProcessor::SlotsOf(const Json& component, bool pair) {
  constexpr size_t kMostSlots = 1024;
  std::vector<Slot> slots;
  for (const Json& item : component.at(pair ? "pair" : "single")) {
    const bool is_sequence = item.contains("Sequence");
    const Json& piece = item.at(is_sequence ? "Sequence" : "SpecialToken");
    const auto name = Require<std::string>(piece, "id");
    const auto type = Require<int32_t>(piece, "type_id");
    if (is_sequence) {
      slots.push_back({name == "A" ? kFirst : kSecond, type});
      continue;
    }
    for (const Json& id : component.at("special_tokens").at(name).at("ids")) {
      slots.push_back({IdFrom(id), type});
      if (slots.size() > kMostSlots) throw DataError("a template has over {} tokens", kMostSlots);
    }
  }
  if (std::ranges::count(slots, kFirst, &Slot::id) != 1 ||
      std::ranges::count(slots, kSecond, &Slot::id) != (pair ? 1 : 0)) {
    throw DataError("a template must hold each of its sequences once");
  }
  return slots;
}

Encoding PostProcessor::Wrap(std::span<const int32_t> first,
                             std::optional<std::span<const int32_t>> second) const {
  const std::vector<Slot>& slots = second ? pair_ : single_;
  const size_t most = slots.size() + first.size() + (second ? second->size() : 0);
  Encoding encoding;
  encoding.ids.reserve(most);
  encoding.type_ids.reserve(most);
  for (const Slot& slot : slots) {
    std::span<const int32_t> ids(&slot.id, 1);
    if (slot.id == kFirst) {
      ids = first;
      encoding.first_start = encoding.ids.size();
    } else if (slot.id == kSecond) {
      ids = *second;
      encoding.second_start = encoding.ids.size();
    }
    encoding.ids.insert(encoding.ids.end(), ids.begin(), ids.end());
    encoding.type_ids.resize(encoding.ids.size(), slot.type);
  }
  return encoding;
}

ByteRange PostProcessor::Trim(std::string_view text, ByteRange offset, size_t leading,
                              size_t trailing, bool is_first) const {
  if (space_was_added_ && leading == 1 && (is_first || offset.start == 0)) leading = 0;
  for (; leading > 0 && offset.start < offset.end; --leading) {
    offset.start += CharacterSize(text[offset.start]);
  }
  for (; trailing > 0 && offset.start < offset.end; --trailing) {
    offset.end = PreviousStart(text, offset.end);
  }
  return offset;
}

}  // namespace ingot
