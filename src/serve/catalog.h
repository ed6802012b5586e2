#pragma once

// The models of a server. All are loaded at its start: a request only chooses among them.

#include <deque>
#include <mutex>
#include <optional>
#include <span>

#include "ingot/model.h"
#include "ingot/server.h"
#include "ingot/session.h"

namespace ingot::serve {

// What a route can ask of a model, a bit each.
enum Ability : unsigned {
  kEmbeds = 1 << 0,
  kRanks = 1 << 1,
  kClassifies = 1 << 2,
  kTags = 1 << 3,
  kAnswers = 1 << 4,
  kFillsMasks = 1 << 5,
  kEmbedsImages = 1 << 6,
  kClassifiesImages = 1 << 7,
  kDoesOtherTask = 1 << 8,  // One that has no bit above.
  kRunsTensors = 1 << 9,
  kReadsText = 1 << 10,
  kReadsImages = 1 << 11,
  kHasTask = kReadsText | kReadsImages,
  kAnything = kHasTask | kRunsTensors,
};

class Served {
 public:
  // From [ALIAS=]MODEL[@REV].
  Served(std::string_view argument, LoadOptions loading);

  const std::string& alias() const { return alias_; }
  const std::string& name() const { return name_; }
  // As the operator gave it; empty if they gave none.
  const std::string& revision() const { return loading_.revision; }
  bool Can(unsigned abilities) const { return (abilities_ & abilities) != 0; }
  std::string_view task() const;

  const Model& model() const { return model_.value(); }
  const Session& session() const { return session_.value(); }
  // The same files, compiled on first use to stop before pooling.
  const Model& TokenModel() const;

 private:
  std::string alias_;
  std::string name_;
  LoadOptions loading_;
  unsigned abilities_ = 0;
  std::optional<Model> model_;
  std::optional<Session> session_;
  mutable std::mutex token_model_mutex_;
  mutable std::optional<Model> token_model_;
};

class Catalog {
 public:
  Catalog(std::span<const std::string> arguments, const LoadOptions& loading,
          const ServerEvents& events);

  const std::deque<Served>& all() const { return all_; }
  // By alias or by name. Throws a Refusal.
  const Served& Named(std::string_view name) const;
  // The model of that name, or else the only one with one of the abilities. Throws a Refusal.
  const Served& Choose(std::optional<std::string_view> name, unsigned abilities) const;

 private:
  std::string Aliases(unsigned abilities) const;

  std::deque<Served> all_;
};

}  // namespace ingot::serve
