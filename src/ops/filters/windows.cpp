#include "ops/filters/windows.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/formula.hpp"

namespace foveal::ops::filters {
namespace {

constexpr std::array kFilterTypes{DType::uint8, DType::uint16, DType::int16, DType::float32};
constexpr std::array kResultTypes{DType::uint8, DType::int8,    DType::uint16, DType::int16,
                                  DType::int32, DType::float16, DType::float32};
constexpr int kMagnitude = 0x7fffffff;

/// Its own inverse.
template <class Int>
[[gnu::always_inline]] inline Int reverse_negatives(Int bits) {
  return bits ^ ((bits >> 31) & kMagnitude);
}

struct ToOrdered {
  static constexpr std::string_view kName = "to_ordered";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Float x) {
    const auto is_number = x == x;  // NOLINT(misc-redundant-expression): NaN
    return select(is_number, reverse_negatives<Int>(float_bits(x)), kMagnitude);
  }
};

struct FromOrdered {
  static constexpr std::string_view kName = "from_ordered";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Int x) {
    return bits_float(reverse_negatives<Int>(x));
  }
};

}  // namespace

Images images_of(const Call& call) {
  Images x("x", call.tensor("x"));
  require_type("the type of x", x.node()->dtype, kFilterTypes);
  for (const Dims& shape : x.node()->shapes) {
    if (std::min(shape[1], shape[2]) < 1 || std::max(shape[1], shape[2]) > kMaxImageSide) {
      fail("each side of x must be 1 to {}, got {}x{}", kMaxImageSide, shape[2], shape[1]);
    }
  }
  return x;
}

std::array<double, 2> pair_of(const Given& given, std::string_view name) {
  const std::vector<double>& numbers = given.numbers;
  if (numbers.empty() || numbers.size() > 2) {
    fail("{} must be one number or two, for x and y, got {}", name,
         given.node ? describe(*given.node) : fmt::format("{} numbers", numbers.size()));
  }
  return {numbers.front(), numbers.back()};
}

std::array<int, 2> size_of_window(const Given& given, std::string_view name, int least) {
  const auto [width, height] = pair_of(given, name);
  for (const double side : {width, height}) {
    if (!(side >= least && side <= stencil::kMaxWindow) || side != std::floor(side)) {
      fail("each side of {} must be a whole number from {} to {}, got {}x{}", name, least,
           stencil::kMaxWindow, width, height);
    }
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

Window anchored(std::array<int, 2> size, const Given& anchor) {
  const std::array<double, 2> given = anchor ? pair_of(anchor, "anchor") : std::array{-1.0, -1.0};
  std::array<int, 2> position{};
  for (int axis = 0; axis < 2; ++axis) {
    // As in OpenCV, -1 is the middle.
    if (!(given[axis] >= -1 && given[axis] < size[axis]) ||
        given[axis] != std::floor(given[axis])) {
      fail("anchor must be an (x, y) inside the {}x{} window, got ({}, {})", size[0], size[1],
           given[0], given[1]);
    }
    position[axis] = given[axis] < 0 ? size[axis] / 2 : static_cast<int>(given[axis]);
  }
  return {size[0], size[1], position[0], position[1]};
}

Window window_of(const Call& call, const Node& x, std::array<int, 2> size, const Given& anchor) {
  Window window = anchored(size, anchor);
  window.border = call.choice<Border>("border");
  if (call["value"]) window.value = border_value(call, x);
  return window;
}

double real(const Call& call, std::string_view name) {
  const std::vector<double>& numbers = call[name].numbers;
  if (numbers.size() != 1) fail("{} must be one number", name);
  if (!std::isfinite(static_cast<float>(numbers[0])))
    fail("{} must be finite, got {}", name, numbers[0]);
  return numbers[0];
}

DType result_type(const Call& call, DType fallback) {
  const DType type = call["dtype"] ? call.choice<DType>("dtype") : fallback;
  require_type("dtype", type, kResultTypes);
  return type;
}

std::vector<Parameter> with_border(std::vector<Parameter> parameters, Border border,
                                   const Values& value) {
  parameters.push_back(Parameter{"border", Kind::choice, kBorders}.optional(border));
  parameters.push_back(Parameter{"value", Kind::values}.optional(value));
  return parameters;
}

NodeRef to_ordered(const NodeRef& x) {
  if (x->dtype != DType::float32) return x;
  return apply(formula<ToOrdered>(), {x}, DType::int32)[0];
}

NodeRef from_ordered(const NodeRef& x) {
  return x->dtype == DType::int32 ? apply(formula<FromOrdered>(), {x}, DType::float32)[0] : x;
}

Filter to_ordered(Filter filter, DType type) {
  if (type != DType::float32) return filter;
  for (std::uint32_t& bits : filter.window.value) {
    bits = std::isnan(std::bit_cast<float>(bits)) ? kMagnitude
                                                  : reverse_negatives(static_cast<int>(bits));
  }
  filter.to_ordered = &formula<ToOrdered>();
  filter.from_ordered = &formula<FromOrdered>();
  return filter;
}

}  // namespace foveal::ops::filters
