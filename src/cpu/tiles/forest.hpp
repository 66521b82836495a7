#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace foveal::cpu {

/// Union-find in which a set's root is its least node.
class Forest {
 public:
  explicit Forest(std::size_t nodes) : parents_(nodes) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void unite(int a, int b) {
    a = root(a);
    b = root(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

  /// The set of each node. Sets are numbered from 0 in the order of their roots.
  std::vector<int> sets() && {
    int count = 0;
    for (int node = 0; node < std::ssize(parents_); ++node) {
      parents_[node] = parents_[node] == node ? count++ : parents_[parents_[node]];
    }
    return std::move(parents_);
  }

 private:
  int root(int node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }

  std::vector<int> parents_;
};

}  // namespace foveal::cpu
