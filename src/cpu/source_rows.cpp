#include "cpu/source_rows.hpp"

#include <algorithm>
#include <utility>

#include "cpu/rewrites.hpp"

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
  if (outputs.empty()) return;
  const auto single = outputs.size() == 1 ? by_element(computed, kernel.uniforms) : std::nullopt;
  if (single) positions_ = std::exchange(outputs[0].channels, 1);
  chain_.emplace(single.value_or(computed), outputs, kernel.uniforms);
}

SourceRows::SourceRows(const SourceChain& chain, const Memory& memory, std::int64_t capacity)
    : chain_(chain), memory_(memory), arrays_(chain.arrays_.size()) {
  if (chain.chain_) strips_.emplace(*chain.chain_);
  for (std::size_t k = 0; k < arrays_.size(); ++k) {
    const auto [bytes, input] = chain.arrays_[k];
    if (input < 0) {
      computed_.emplace_back(capacity * bytes);
    } else {
      plains_.push_back({k, bytes, {memory, chain.kernel_.before.inputs[input]}});
    }
  }
}

void SourceRows::compute(std::int64_t n, std::int64_t y, std::int64_t x, std::int64_t count,
                         std::uint8_t* room) {
  memory_.seek(chain_.kernel_.before.inputs, n, y, strips_->inputs.data());
  std::size_t next = 0;
  for (std::size_t k = 0; k < arrays_.size(); ++k) {
    const auto [bytes, input] = chain_.arrays_[k];
    if (input >= 0) continue;
    std::uint8_t* array = next == 0 && room ? room : computed_[next].data();
    arrays_[k] = array;
    strips_->outputs[next++] = {array - x * bytes, bytes, 0};
  }
  if (chain_.positions_ > 1) {
    for (Cursor& input : strips_->inputs) input.step /= chain_.positions_;
    strips_->outputs[0].step /= chain_.positions_;
  }
  strips_->run(x * chain_.positions_, count * chain_.positions_);
}

}  // namespace foveal::cpu
