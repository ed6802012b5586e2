#include "serve.h"

#include <CLI/CLI.hpp>

#include "base/environment.h"
#include "console.h"

namespace ingot::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  ingot serve sentence-transformers/all-MiniLM-L6-v2
  ingot serve rank=cross-encoder/ms-marco-MiniLM-L6-v2 names=dslim/bert-base-NER --port 3000

With INGOT_API_KEY set, requests must carry it as "Authorization: Bearer KEY".)";

}  // namespace

void AddServeFlags(CLI::App& app, ServerOptions& options) {
  const auto positive = CLI::Range(1, 1 << 20).description("");
  app.footer(kExamples);
  app.add_option("MODEL", options.models,
                 "[ALIAS=]MODEL[@REV]: a hub name, a folder or an .onnx file")
      ->required()
      ->option_text("...");
  app.add_option("--host", options.host, "The address to listen on")
      ->capture_default_str()
      ->type_name("HOST");
  app.add_option("--port", options.port, "0 is any free one")
      ->capture_default_str()
      ->type_name("N");
  app.add_flag("--open", options.is_open, "Serve other machines without a key");
  app.add_option("--allow-host", options.allowed_hosts,
                 "A name that a proxy sends as Host or Origin")
      ->allow_extra_args(false)
      ->type_name("NAME");
  app.add_flag("--accept-token-ids", options.accepts_token_ids, "Trust ids on OpenAI's route");
  app.add_option("--max-queue", options.max_queue, "Requests in hand; more get a 429")
      ->capture_default_str()
      ->check(positive)
      ->type_name("N");
  app.add_option("--max-body", options.max_body_mib, "The largest request")
      ->capture_default_str()
      ->check(CLI::Range(1, 2048).description(""))
      ->type_name("MIB");
}

void ServeCommand(const Options& options, Console& console) {
  ServerOptions serving = options.serving;
  serving.api_key = Variable("INGOT_API_KEY").value_or("");
  Serve(serving, options.loading,
        {[&](const ModelInfo& model) { console.Describe(model); },
         [&](const std::string& url) {
           console.Print(options.format == Format::kJson
                             ? R"({"schema_version":1,"url":")" + url + "\"}\n"
                             : url + '\n');
         }});
}

}  // namespace ingot::cli
