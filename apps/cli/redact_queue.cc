#include "redact_queue.h"

#include "base/error.h"

namespace ingot::cli {
namespace {

RedactOptions InBytes(RedactOptions options) {
  options.entities.offsets = Offsets::kBytes;
  return options;
}

}  // namespace

RedactQueue::RedactQueue(const Model& model, const Options& options, const Source& first,
                         Console& console)
    : redactor_(model, InBytes(options.redaction), std::bind_front(&RedactQueue::Receive, this)),
      output_(RedactOutput::Open(options, model.info(), first, console)) {}

void RedactQueue::Push(Entry entry) {
  entries_.push_back(std::move(entry));
  Drain();
}

void RedactQueue::Begin(const Source& source) { Push(&source); }

void RedactQueue::Copy(std::string_view bytes) {
  // Wide rows with little to scan must not pile up behind a batch that is slow to fill.
  constexpr size_t kMostWaiting = size_t{16} << 20;
  if (bytes.empty()) return;
  Push(std::string(bytes));
  copied_bytes_ += bytes.size() + sizeof(Entry);
  if (copied_bytes_ > kMostWaiting) Flush();
}

void RedactQueue::AddCell(PlacedCell cell) {
  Push(std::move(cell));
  redactor_.Append(std::get<PlacedCell>(entries_.back()).cell.text);
  redactor_.EndText();
}

void RedactQueue::AddToDocument(std::string_view bytes) {
  if (!std::exchange(is_inside_document_, true)) Push(Document());
  redactor_.Append(bytes);
}

void RedactQueue::End(bool is_whole) {
  if (std::exchange(is_inside_document_, false)) redactor_.EndText();
  Push(Ending{is_whole});
}

void RedactQueue::Flush() {
  copied_bytes_ = 0;
  redactor_.Flush();
  output_->Flush();
}

void RedactQueue::Finish() {
  Flush();
  output_->Finish();
}

void RedactQueue::Drain() {
  for (; !entries_.empty(); entries_.pop_front()) {
    const Entry& entry = entries_.front();
    if (const auto* source = std::get_if<const Source*>(&entry)) {
      source_ = *source;
      output_->Begin(*source_);
    } else if (const auto* bytes = std::get_if<std::string>(&entry)) {
      output_->Copy(*bytes);
    } else if (const auto* ending = std::get_if<Ending>(&entry)) {
      output_->End(ending->is_whole);
      for (const auto& [category, count] : std::exchange(source_counts_, {})) {
        if (ending->is_whole) counts_[category] += count;
      }
    } else {
      return;
    }
  }
}

void RedactQueue::Receive(const RedactedPart& part) {
  for (const Entity& entity : part.entities) ++source_counts_[entity.label];
  if (const auto* cell = std::get_if<PlacedCell>(&entries_.front())) {
    Extend(cell_, part);
    if (part.is_last) output_->WriteCell(*cell, std::exchange(cell_, {}));
  } else {
    output_->WriteDocument(part);
  }
  if (!part.is_last) return;
  entries_.pop_front();
  ++text_index_;
  Drain();
}

Error RedactQueue::Located(const InputError& error) const {
  const Source* source = source_;
  std::string line;
  size_t index = text_index_;
  for (const Entry& entry : entries_) {
    if (const auto* next = std::get_if<const Source*>(&entry)) source = *next;
    const auto* cell = std::get_if<PlacedCell>(&entry);
    if ((cell == nullptr && !std::holds_alternative<Document>(entry)) || index++ < error.index()) {
      continue;
    }
    if (cell != nullptr) line = fmt::format(", line {}", cell->line);
    break;
  }
  return {error.kind(), fmt::format("{}{}: {}", source->name(), line, error.reason())};
}

}  // namespace ingot::cli
