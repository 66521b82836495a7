#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

#include "foveal/number.hpp"
#include "foveal/tensor.hpp"

namespace foveal {

/// An argument that is one number, a few numbers (one per channel), a tensor, or absent.
class Values {
 public:
  Values() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  Values(T number) : Values(Number(number)) {}
  Values(Number number) : numbers_{number}, count_(1) {}
  Values(std::initializer_list<Number> numbers) : Values(std::span(numbers)) {}
  explicit Values(std::span<const Number> numbers) : count_(numbers.size()) {
    if (count_ > numbers_.size()) {
      throw InvalidArgument("a parameter takes at most 8 numbers; pass more as a tensor");
    }
    std::copy(numbers.begin(), numbers.end(), numbers_.begin());
  }
  Values(Tensor tensor) : tensor_(std::move(tensor)) {}

  std::span<const Number> numbers() const { return {numbers_.data(), count_}; }
  const Tensor& tensor() const { return tensor_; }

 private:
  std::array<Number, kMaxRank> numbers_{};
  std::size_t count_ = 0;
  Tensor tensor_;
};

}  // namespace foveal
