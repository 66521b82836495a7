#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "foveal/number.hpp"
#include "foveal/tensor.hpp"

namespace foveal {

/// The most numbers in one argument.
inline constexpr std::int64_t kMaxNumbers = 1 << 20;

/// An argument that is one number, several (one per channel, a kernel, a matrix), a tensor, or
/// absent.
class Values {
 public:
  Values() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  Values(T number) : Values(Number(number)) {}
  Values(Number number) : few_{number}, count_(1) {}
  Values(std::initializer_list<Number> numbers) : Values(std::span(numbers)) {}
  /// Rows of equal length.
  Values(std::initializer_list<std::initializer_list<Number>> rows);
  explicit Values(std::span<const Number> numbers);
  /// An array of `shape`, in row-major order.
  Values(std::vector<Number> numbers, const Dims& shape);
  template <class T>
    requires std::is_arithmetic_v<T>
  Values(const std::vector<T>& numbers) : Values(numbers, {std::ssize(numbers)}) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Values(const std::vector<T>& numbers, const Dims& shape)
      : Values(std::vector<Number>(numbers.begin(), numbers.end()), shape) {}
  Values(Tensor tensor) : tensor_(std::move(tensor)) {}

  std::span<const Number> numbers() const {
    return array_ ? std::span(array_->numbers) : std::span(few_.data(), count_);
  }
  /// Null for a short row of numbers.
  const Dims* shape() const { return array_ ? &array_->shape : nullptr; }
  const Tensor& tensor() const { return tensor_; }

 private:
  struct Array {
    std::vector<Number> numbers;
    Dims shape;
  };
  std::array<Number, kMaxRank> few_{};
  std::size_t count_ = 0;
  std::shared_ptr<const Array> array_;
  Tensor tensor_;
};

}  // namespace foveal
