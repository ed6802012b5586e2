// /tokenize and /decode.

#include <ranges>

#include "base/json_text.h"
#include "serve/inputs.h"
#include "serve/routes.h"
#include "tasks/engine.h"

namespace ingot::serve {
namespace {

// A token's JSON is some 15 times as long as its text.
constexpr size_t kMostBytes = 2'000'000;

// Each item's work gives its JSON.
Job JsonJob(const Call& call, std::vector<Item> items,
            std::function<std::string(const Item&)> work) {
  if (call.request.body.size() > kMostBytes) {
    throw Refusal(413, fmt::format("this route takes at most {} bytes", kMostBytes));
  }
  const auto run = [work = std::move(work)](Items batch) {
    for (Item* item : batch) item->json = work(*item);
  };
  const auto finish = [](const Job& job) {
    return Reply{.body = List(job.items, std::mem_fn(&Item::json))};
  };
  return {{.run = run, .most_rows = 1}, std::move(items), finish};
}

std::string TokensJson(const Tokenizer& tokenizer, std::string_view text, bool adds_special) {
  const Tokens tokens = tokenizer.Split(text, {.offsets = true});
  const Encoding all =
      adds_special ? tokenizer.Wrap(tokens.ids) : Encoding{{tokens.ids.begin(), tokens.ids.end()}};
  return List(std::views::iota(size_t{0}, all.ids.size()), [&](size_t i) {
    const auto id = static_cast<int32_t>(all.ids[i]);
    if (i < all.first_start || i - all.first_start >= tokens.ids.size()) {
      return fmt::format(R"({{"id":{},"text":{},"special":true,"start":null,"stop":null}})", id,
                         Quoted(tokenizer.Decode(id)));
    }
    const auto [start, stop] = tokens.offsets[i - all.first_start];
    return fmt::format(R"({{"id":{},"text":{},"special":false,"start":{},"stop":{}}})", id,
                       Quoted(text.substr(start, stop - start)), start, stop);
  });
}

}  // namespace

Outcome Tokenize(const Call& call) {
  const Engine& engine = call.Choose(kReadsText).model().state();
  const auto name = call.body.Text("prompt_name");
  const std::string_view prompt =
      engine.Prompt(name ? std::optional<std::string>(*name) : std::nullopt);
  return JsonJob(call, TextItems(call.body.Require("inputs"), "inputs"),
                 [&engine, prompt,
                  adds_special = call.body.Flag("add_special_tokens", true)](const Item& item) {
                   std::string storage;
                   return TokensJson(engine.tokenizer(),
                                     engine.Prepared(prompt, item.text, storage), adds_special);
                 });
}

Outcome Decode(const Call& call) {
  const Tokenizer& tokenizer = call.Choose(kReadsText).model().state().tokenizer();
  std::vector<Item> items = TextOrIdItems(call.body.Require("ids"), "ids");
  if (std::ranges::any_of(items, [](const Item& item) { return item.ids.empty(); })) {
    throw UsageError("\"ids\" needs whole numbers");
  }
  return JsonJob(call, std::move(items),
                 [&tokenizer, skips = call.body.Flag("skip_special_tokens", true)](
                     const Item& item) { return Quoted(tokenizer.Decode(item.ids, skips)); });
}

}  // namespace ingot::serve
