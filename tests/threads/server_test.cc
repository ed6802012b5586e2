#include <gtest/gtest.h>

#include <thread>

#include "ingot/model.h"
#include "local_server.h"
#include "small_models.h"

namespace ingot {
namespace {

constexpr size_t kClients = 6;

std::string TextOf(size_t number) {
  std::string text = "a dog";
  for (size_t i = 0; i < number % 23; ++i) text += i % 3 == 0 ? " of" : " the dogs";
  return text;
}

void EmbedAndCompare(const LocalServer& server, const Model& model, size_t first, size_t count) {
  std::vector<std::string> texts;
  for (size_t i = 0; i < count; ++i) texts.push_back(TextOf(first + i));
  const auto [status, body] = server.Ask("POST /embed", Json{{"inputs", texts}}.dump());
  ASSERT_EQ(status, 200) << body;
  std::vector<float> served;
  for (const Json& row : ParseJson(body)) served.insert(served.end(), row.begin(), row.end());
  const std::vector<std::string_view> views(texts.begin(), texts.end());
  EXPECT_EQ(served, model.Embed(views, {.normalize = true}).values);
}

void ClassifyLater(const LocalServer& server) {
  const Json receipt = ParseJson(server.Ask("POST /predict_async", R"({"text": "a dog"})").body);
  const std::string ask =
      "GET /request_status?request_id=" + Require<std::string>(receipt, "request_id");
  while (server.Ask(ask).body.find("barks") == std::string::npos) {
    ASSERT_EQ(server.Ask("GET /list_results").status, 200);
  }
}

TEST(Server, GivesEachOfManyClientsItsOwnAnswers) {
  const ScratchFolder cache;
  const ScratchFolder embedder;
  const ScratchFolder classifier;
  setenv("INGOT_CACHE", cache.path().c_str(), 1);
  WriteModel(embedder, {{"onnx/model.onnx", ""}});
  WriteModel(classifier, ParseJson(R"({"onnx/model.onnx": "", "config.json": {
      "architectures": ["BertForSequenceClassification"],
      "id2label": {"0": "barks", "1": "purrs"}}})"));
  const LoadOptions loading{.threads = 3};
  const Model model(embedder.path(), loading);
  const LocalServer server({.models = {embedder.path(), classifier.path()}}, loading);

  std::vector<std::jthread> clients;
  for (size_t client = 0; client < kClients; ++client) {
    clients.emplace_back([&, client] {
      for (size_t turn = 0; turn < 8; ++turn) {
        EmbedAndCompare(server, model, client * turn, turn % 4 == 3 ? 100 : 1 + client);
        ClassifyLater(server);
        EXPECT_EQ(server.Ask("POST /embed_all", R"({"inputs": "a"})").status, 200);
        EXPECT_EQ(server.Ask("POST /embed", R"({"inputs": [[1], 2]})").status, 422);
        EXPECT_EQ(server.Ask(turn % 2 == 0 ? "GET /metrics" : "GET /status").status, 200);
      }
    });
  }
}

}  // namespace
}  // namespace ingot
