#pragma once

#include "tables/record.h"

namespace ingot {

// Cuts JSON of any layout into rows: the items of an array, or values that follow each other. The
// space and punctuation between rows are records too, so that together they are the whole file.
class JsonDocument {
 public:
  // Sets the bytes of the record that `window` starts with. False if it has not all been read.
  bool Parse(const Window& window, Record& record);
  // Of the last record.
  bool is_between_rows() const { return is_between_rows_; }
  // Whether the file would be cut off if it ended here.
  bool is_open() const { return place_ == Place::kInArray; }

 private:
  enum class Place { kStart, kAfterValue, kInArray, kAfterArray };

  bool TakesMark(char mark);

  Place place_ = Place::kStart;
  bool is_between_rows_ = false;
};

}  // namespace ingot
