#pragma once

// How far one model's tensors are from another's, in fp64.

#include <string>
#include <vector>

#include "toolchain/feeds.h"
#include "toolchain/report.h"

namespace ingot::toolchain {

struct Difference {
  // Elements that are the same infinity are left out.
  void Add(const Operand& reference, const Operand& candidate);

  // The error's energy as a share of the reference's.
  double Noise() const;
  double Sqnr() const;
  double Psnr() const;
  double Cosine() const;
  double MeanSquare() const;
  // 2ab / (a² + b²): the cosine where the lengths agree, and less where they do not.
  double Similarity() const;

  double reference_energy = 0;
  double candidate_energy = 0;
  double error_energy = 0;
  double largest_error = 0;
  double peak = 0;
  double count = 0;
};

struct LayerDifference {
  std::string tensor;
  std::string node;
  std::string type;
  Difference difference = {};
  // Its noise, less the most that any tensor which it is made from had.
  double added_noise = 0;
};

// For each float tensor that both graphs compute under one name, in the reference's order.
std::vector<LayerDifference> CompareLayers(Threads& threads, Graph reference, Graph candidate,
                                           const Feeds& feeds);

// The layers that add the most error first.
Table LayerTable(std::vector<LayerDifference>& layers);

struct Statistics {
  // Infinite values are left out, unless there are no others.
  explicit Statistics(std::vector<double> values);
  // Between the two nearest values, as NumPy's is.
  double Percentile(double percent) const;
  Json ToJson() const;

  std::vector<double> sorted;
  double mean = 0;
  double deviation = 0;
};

}  // namespace ingot::toolchain
