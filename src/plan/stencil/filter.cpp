#include "plan/stencil/filter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

namespace foveal::stencil {
namespace {

constexpr int kMaxSmallWindow = 7;

ValueRange weighted_range(const ValueRange& input, std::span<const float> weights) {
  ValueRange sum{0, 0};
  for (const float weight : weights) {
    sum.low += std::min(weight * input.low, weight * input.high);
    sum.high += std::max(weight * input.low, weight * input.high);
  }
  return sum;
}

/// `type` has 16 bits.
bool fits(const ValueRange& range, DType type) {
  const double least = type == DType::int16 ? -32768 : 0;
  return range.low >= least && range.high < least + 65536;
}

/// The filter across over a row of its constant.
std::uint32_t constant_across(const Filter& across, std::uint32_t bits) {
  if (across.compares()) return bits;
  const std::int64_t whole = across.input == DType::int16 ? static_cast<std::int16_t>(bits)
                                                          : static_cast<std::int64_t>(bits);
  const float real =
      across.input == DType::float32 ? std::bit_cast<float>(bits) : static_cast<float>(whole);
  std::int64_t exact_sum = 0;
  float sum = 0;
  for (int x = 0; x < across.window.width; ++x) {
    const float weight = across.kind == Filter::Kind::sum ? 1 : across.weights[x];
    if (across.exact) exact_sum += whole * static_cast<std::int64_t>(weight);
    sum = std::fma(real, weight, sum);
  }
  return across.exact ? static_cast<std::uint32_t>(exact_sum) : std::bit_cast<std::uint32_t>(sum);
}

}  // namespace

ValueRange sum_range(const Filter& filter) {
  const ValueRange input = *filter.exact;
  const Window& window = filter.window;
  if (filter.kind == Filter::Kind::sum) {
    return {input.low * window.width * window.height, input.high * window.width * window.height};
  }
  const std::span weights = filter.weights;
  if (!filter.separable) return weighted_range(input, weights);
  return weighted_range(weighted_range(input, weights.first(window.width)),
                        weights.subspan(window.width));
}

Arithmetic arithmetic_of(const Filter& filter) {
  if (filter.compares()) return size_of(filter.input) == 4 ? Arithmetic::words : Arithmetic::pairs;
  if (!filter.exact) return Arithmetic::floats;
  const ValueRange sums = sum_range(filter);
  const bool packs = filter.input == DType::uint8 || filter.input == DType::uint16;
  if (packs && (fits(sums, DType::uint16) || fits(sums, DType::int16))) return Arithmetic::pairs;
  return sums.high < 0x1p32 ? Arithmetic::words : Arithmetic::halves;
}

std::vector<std::uint32_t> weight_bits(const Filter& filter, Arithmetic arithmetic) {
  std::vector<std::uint32_t> bits;
  bits.reserve(filter.weights.size());
  for (const float weight : filter.weights) {
    bits.push_back(arithmetic == Arithmetic::floats ? std::bit_cast<std::uint32_t>(weight)
                                                    : static_cast<std::int32_t>(weight));
  }
  return bits;
}

std::uint32_t top_multiplier(const Filter& filter) {
  return filter.finish.multiplier << std::max(32 - 8 * size_of(filter.result) - filter.finish.shift,
                                              0);
}

Program program_of(const Filter& filter, std::vector<Uniform>& uniforms) {
  Program program;
  const auto add = [&](const Value& value) {
    program.values.push_back(value);
    return static_cast<int>(program.values.size()) - 1;
  };
  int element = add({Value::Kind::sample, filter.result});
  for (const auto& [formula, numbers, result] : filter.steps) {
    Step& step = program.steps.emplace_back(Step{formula, {element}, {}});
    for (const std::uint32_t bits : numbers) {
      step.inputs.push_back(add({Value::Kind::uniform, formula->inputs[step.inputs.size()],
                                 static_cast<int>(uniforms.size())}));
      uniforms.push_back({{bits}, 1});
    }
    element = step.results.emplace_back(add({Value::Kind::computed, result}));
  }
  program.results = {element};
  return program;
}

std::optional<std::pair<Filter, Filter>> split(const Filter& filter) {
  const Window& window = filter.window;
  const bool has_parts = filter.is_rectangle() || (filter.separable && !filter.has_tables());
  if (!has_parts || window.width == 1 || window.height == 1) return std::nullopt;
  Filter across = filter;
  Filter down = filter;
  across.window.height = down.window.width = 1;
  across.window.top = down.window.left = 0;
  across.finish = {};
  across.steps.clear();
  if (filter.separable) {
    across.weights.resize(window.width);
    across.weights.push_back(1);
    down.weights.erase(down.weights.begin() + 1, down.weights.begin() + window.width);
    down.weights.front() = 1;
  }
  if (filter.exact) {
    down.exact = sum_range(across);
    across.result = fits(*down.exact, DType::uint16) ? DType::uint16 : DType::int32;
  } else if (!filter.compares()) {
    across.result = DType::float32;
  }
  down.input = across.result;
  for (std::uint32_t& bits : down.window.value) bits = constant_across(across, bits);
  return std::pair(std::move(across), std::move(down));
}

bool is_small(const Filter& filter) {
  const int side = std::max(filter.window.width, filter.window.height);
  return side <= (filter.kind == Filter::Kind::median ? 5 : kMaxSmallWindow) &&
         filter.kind != Filter::Kind::bilateral && !filter.has_tables() &&
         arithmetic_of(filter) != Arithmetic::halves;
}

bool has_row_order(const Filter& filter) {
  // A GPU's kernel with all of them compiled in is faster up to here.
  return std::max(filter.window.width, filter.window.height) <=
         (filter.input == DType::float32 ? 19 : 15);
}

std::vector<Tap> taps_of(const Filter& filter) {
  const Window& window = filter.window;
  const bool is_disc = filter.kind == Filter::Kind::bilateral;
  const int band = !is_disc && has_row_order(filter) ? 1 : kBandRows;
  std::vector<Tap> taps;
  for (int first = 0; first < window.height; first += band) {
    for (int x = 0; x < window.width; ++x) {
      for (int y = first; y < std::min(first + band, window.height); ++y) {
        const int across = x - window.left;
        const int down = y - window.top;
        const int square = across * across + down * down;
        if (!is_disc || (square > 0 && square <= window.left * window.left)) taps.push_back({x, y});
      }
    }
  }
  return taps;
}

}  // namespace foveal::stencil
