#pragma once

#include <string>

#include "toolchain/commands.h"

namespace ingot::cli {

struct Tool {
  std::string name;
  toolchain::Command command;
  toolchain::Request request;
};

}  // namespace ingot::cli
