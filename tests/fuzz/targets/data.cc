// What a model is run on. By its first bytes, an input is an .npz or .npy file, an image, or else
// a letter that chooses options and then a table.

#include "harness.h"
#include "image/decode.h"
#include "image/preprocessor.h"
#include "tables/table_reader.h"
#include "tables/tensor_files.h"
#include "trials.h"

namespace ingot::fuzz {
namespace {

void TakeTensors(const std::filesystem::path& path) {
  const TensorInfo input{"x"};
  for (const auto& [name, tensor] : ReadTensors(path, {&input, 1})) Read({&tensor, 1});
}

void TakeImage(std::string_view file) {
  static const Preprocessor kPreprocessor(
      Preprocessor::Completed({{"size", 6}, {"crop_size", 5}}, "clip"));
  std::vector<float> input(5 * 5 * 3);
  kPreprocessor.Apply(CallingThread(), DecodeImage(AsBytes(file)), input.data());
}

// Where every row is given, no byte of the file may be lost or moved.
void TakeTable(unsigned char choice, std::string_view table) {
  const std::array names{"table",     "table.txt",   "table.csv",
                         "table.tsv", "table.jsonl", "table.json"};
  const bool gives_every_row = (choice & 1) != 0;
  TableReader reader(Scratch().Write(names[choice / 8 % names.size()], table),
                     {.columns = {"text"},
                      .needs_columns = (choice & 2) != 0,
                      .gives_every_row = gives_every_row,
                      .refuses_doubt = (choice & 4) != 0});
  std::string rows;
  while (reader.Next(true) == TableReader::Status::kRecord) {
    const Record& record = reader.record();
    rows += record.bytes;
    for (const Field& field : record.fields) {
      const auto [start, end] = field.spelling;
      if (record.fault.empty() && (start > end || end > record.bytes.size())) abort();
    }
  }
  if (gives_every_row && rows != table.substr(reader.has_byte_order_mark() ? 3 : 0)) abort();
}

}  // namespace

void Take(std::string_view input) {
  if (input.starts_with("PK")) return TakeTensors(Scratch().Write("arrays.npz", input));
  if (input.starts_with("\x93NUM")) return TakeTensors(Scratch().Write("array.npy", input));
  if (input.starts_with("\xFF\xD8") || input.starts_with("\x89PNG") || input.starts_with("RIFF"))
    return TakeImage(input);
  if (!input.empty()) TakeTable(input[0], input.substr(1));
}

std::string Mutated(std::string_view input, Chance&) { return MutatedBytes(input); }

}  // namespace ingot::fuzz
