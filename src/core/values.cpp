#include "foveal/values.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace foveal {

Values::Values(std::initializer_list<std::initializer_list<Number>> rows) {
  const std::int64_t width = rows.size() == 0 ? 0 : std::ssize(*rows.begin());
  std::vector<Number> numbers;
  for (const auto& row : rows) {
    if (std::ssize(row) != width)
      fail("rows must be equally long, got {} and {}", width, row.size());
    numbers.insert(numbers.end(), row);
  }
  *this = Values(std::move(numbers), {std::ssize(rows), width});
}

Values::Values(std::span<const Number> numbers) {
  if (numbers.size() > few_.size()) {
    *this = Values(std::vector(numbers.begin(), numbers.end()), {std::ssize(numbers)});
    return;
  }
  count_ = numbers.size();
  std::copy(numbers.begin(), numbers.end(), few_.begin());
}

Values::Values(std::vector<Number> numbers, const Dims& shape) {
  const std::int64_t count = std::ssize(numbers);
  if (count > kMaxNumbers) fail("a parameter takes at most 2^20 numbers, got {}", count);
  const auto is_wrong = [](std::int64_t length) { return length < 0 || length > kMaxNumbers; };
  double product = 1;
  for (const std::int64_t length : shape) product *= static_cast<double>(length);
  if (std::any_of(shape.begin(), shape.end(), is_wrong) || product != static_cast<double>(count)) {
    fail("{} numbers do not have the shape {}", count, to_string(shape));
  }
  array_ = std::make_shared<Array>(Array{std::move(numbers), shape});
}

}  // namespace foveal
