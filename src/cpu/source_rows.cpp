#include "cpu/source_rows.hpp"

#include <algorithm>

#include "cpu/row_copies.hpp"

namespace foveal::cpu {

SourceChain::SourceChain(const Kernel& kernel, std::vector<int> channels) : kernel_(kernel) {
  std::span<const int> results = kernel.before.results;
  if (channels.empty()) channels.assign(results.size(), 1);
  Program computed = kernel.before;
  computed.results.clear();
  std::vector<Operand> outputs;
  for (const int count : channels) {
    const auto values = results.first(count);
    results = results.subspan(count);
    const Operand array{0, computed.values[values.front()].type, count, 0, 0, {}};
    arrays_.push_back({array.pixel_bytes(), computed.input_holding(values)});
    if (arrays_.back().input >= 0) continue;
    outputs.push_back(array);
    computed.results.insert(computed.results.end(), values.begin(), values.end());
  }
  if (!outputs.empty()) chain_ = Chain::of_elements(computed, outputs, kernel.uniforms);
}

SourceRows::SourceRows(const SourceChain& chain, const Memory& memory, std::int64_t capacity)
    : chain_(chain), memory_(memory), capacity_(capacity) {
  if (chain.chain_) strips_.emplace(*chain.chain_);
  for (std::size_t k = 0; k < chain.arrays_.size(); ++k) {
    const auto [bytes, input] = chain.arrays_[k];
    arrays_.emplace_back();
    if (input < 0) {
      computed_.emplace_back(capacity * bytes);
    } else {
      plains_.emplace_back(k, bytes, RowFinder(memory, chain.kernel_.before.inputs[input]));
    }
  }
}

std::span<const std::uint8_t* const> SourceRows::read_rows(std::int64_t n, std::int64_t y,
                                                           int height, std::int64_t x,
                                                           std::int64_t count) {
  for (Plain& plain : plains_) {
    const std::int64_t line = count * plain.pixel_bytes;
    arrays_[plain.array] = plain.rows.row(n, y) + x * plain.pixel_bytes;
    if (height == 1 || (plain.rows.pitch() == line && !plain.rows.repeats())) continue;
    if (!plain.joined) plain.joined.emplace(capacity_ * plain.pixel_bytes);
    plain.copy(n, y, height, x, count, plain.joined->data(), line);
    arrays_[plain.array] = plain.joined->data();
  }
  if (strips_) compute(n, y, height, x, count, nullptr, 0);
  return arrays_;
}

void SourceRows::Plain::copy(std::int64_t n, std::int64_t y, int height, std::int64_t x,
                             std::int64_t count, std::uint8_t* room, std::int64_t pitch) {
  const int run = rows.repeats() ? 1 : height;
  for (int k = 0; k < height; k += run) {
    copy_rows({rows.row(n, y + k) + x * pixel_bytes, rows.pitch(), room + k * pitch, pitch, run},
              count * pixel_bytes);
  }
}

void SourceRows::compute(std::int64_t n, std::int64_t y, int height, std::int64_t x,
                         std::int64_t count, std::uint8_t* room, std::int64_t pitch) {
  strips_->run_rows(x, count, height, [&](std::int64_t row) {
    memory_.seek(chain_.kernel_.before.inputs, n, y + row, strips_->inputs.data());
    std::size_t next = 0;
    for (std::size_t k = 0; k < arrays_.size(); ++k) {
      const auto [bytes, input] = chain_.arrays_[k];
      if (input >= 0) continue;
      std::uint8_t* array = room ? room : computed_[next].data();
      const std::int64_t line = room ? pitch : count * bytes;
      arrays_[k] = array;
      strips_->outputs[next++] = {array + row * line - x * bytes, bytes, 0, {line}};
    }
  });
}

}  // namespace foveal::cpu
