#include "graph/dim.h"

#include <gtest/gtest.h>

#include "ingot/error.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

const Dim kBatch = Dim::Unknown();
const Dim kLength = Dim::UpTo(512);

TEST(Dim, DoesAnExportersArithmetic) {
  EXPECT_EQ(kBatch * kLength * 12, kLength * 12 * kBatch);
  EXPECT_EQ(Dim::Quotient(kBatch * kLength * 384, kLength * 32), kBatch * 12);
  EXPECT_EQ(Dim::Difference(kLength + 2, kLength), Dim(2));
  EXPECT_EQ(Dim::Quotient(kLength * 6, 4), std::nullopt);
  EXPECT_EQ(Dim::Quotient(kLength, kBatch), std::nullopt);
  EXPECT_EQ(Dim::Sum(kLength, kBatch), std::nullopt);
}

TEST(Dim, ProvesOnlyWhatItsBoundsAllow) {
  EXPECT_TRUE(ProvablyAtMost(kLength, 512));
  EXPECT_TRUE(ProvablyAtMost(1, kLength));
  EXPECT_TRUE(ProvablyAtMost(kBatch, kBatch + 1));
  EXPECT_FALSE(ProvablyAtMost(kLength, 511));
  EXPECT_FALSE(ProvablyAtMost(1, kBatch));
  EXPECT_FALSE(ProvablyAtMost(kLength * kLength, 512));
}

TEST(Dim, RefusesAnOverflow) { EXPECT_THROW(Dim(INT64_MAX) * 2, Error); }

TEST(Broadcast, InfersTheResultShape) {
  const struct {
    const char* what;
    Shape a, b, expected;
  } cases[] = {
      {"a scalar fits anything", {}, {kBatch, 8}, {kBatch, 8}},
      {"ones stretch to symbols", {kBatch, 1}, {1, kLength}, {kBatch, kLength}},
      {"a number decides a symbol", {kBatch}, {8}, {8}},
      {"empty stays empty", {0, 8}, {1, 8}, {0, 8}},
  };
  for (const auto& [what, a, b, expected] : cases) EXPECT_EQ(Broadcast(a, b), expected) << what;
}

TEST(Broadcast, TakesNeitherOfTwoSymbols) {
  const Dim result = Broadcast({kBatch}, {kLength})[0];
  EXPECT_NE(result, kBatch);
  EXPECT_NE(result, kLength);
  EXPECT_THROW(Broadcast({3}, {4}), Error);
}

}  // namespace
}  // namespace ingot
