#include "kernels/isa.h"

#include <gtest/gtest.h>

#include "base/environment.h"

namespace ingot::kernels {
namespace {

// Keeps a run from passing on a lower instruction set than the one that it is named after.
class RequireIsa : public testing::Environment {
  void SetUp() override {
    const auto wanted = Variable("INGOT_ISA");
    if (wanted && *wanted != Name(ActiveIsa())) GTEST_SKIP() << "this CPU does not run " << *wanted;
  }
};

const auto* const kRegistered = testing::AddGlobalTestEnvironment(new RequireIsa);

}  // namespace
}  // namespace ingot::kernels
