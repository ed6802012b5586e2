#include "serve/results.h"

#include <gtest/gtest.h>

#include "ingot/error.h"

namespace ingot::serve {
namespace {

using namespace std::chrono_literals;

TEST(Results, AResultExpiresButAPendingOneWaits) {
  Results results(1 << 20, 200ms);
  results.Begin("pending", 10);
  results.Begin("ended", 10);
  results.End("ended", {.body = "{}"});
  const auto deadline = Clock::now() + 30s;
  while (results.Find("ended") && Clock::now() < deadline) std::this_thread::sleep_for(10ms);
  EXPECT_FALSE(results.Find("ended"));
  EXPECT_TRUE(results.Find("pending"));
}

TEST(Results, OnlyEndedResultsGiveWay) {
  Results results(100'000);
  results.Begin("first", 20'000);
  EXPECT_THROW(results.Begin("second", 20'000), Error);
  results.End("first", {.body = std::string(60'000, '1')});
  results.Begin("second", 20'000);
  EXPECT_FALSE(results.Find("first"));
  results.End("second", {.body = std::string(200'000, '2')});
  EXPECT_NE(results.Find("second").value().find("too large"), std::string::npos);
}

}  // namespace
}  // namespace ingot::serve
