#include "cpu/source_rows.hpp"

#include <algorithm>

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
  if (!outputs.empty()) chain_.emplace(computed, outputs, kernel.uniforms);
}

SourceRows::SourceRows(const SourceChain& chain, const Memory& memory, std::int64_t capacity)
    : chain_(chain),
      memory_(memory),
      inputs_(chain.kernel_.before.inputs.size()),
      arrays_(chain.arrays_.size()) {
  if (chain.chain_) strips_.emplace(*chain.chain_);
  for (const SourceChain::Array& array : chain.arrays_) {
    if (array.input < 0) computed_.emplace_back(capacity * array.pixel_bytes);
  }
}

std::span<const std::uint8_t* const> SourceRows::read(std::int64_t n, std::int64_t y,
                                                      std::int64_t x, std::int64_t count,
                                                      std::uint8_t* room) {
  const std::span<Cursor> inputs = strips_ ? strips_->inputs : inputs_;
  memory_.seek(chain_.kernel_.before.inputs, n, y, inputs.data());
  std::size_t next = 0;
  for (std::size_t k = 0; k < arrays_.size(); ++k) {
    const auto [bytes, input] = chain_.arrays_[k];
    if (input >= 0) {
      arrays_[k] = inputs[input].row + x * bytes;
    } else if (strips_) {
      std::uint8_t* array = next == 0 && room ? room : computed_[next].data();
      arrays_[k] = array;
      strips_->outputs[next] = {array - x * bytes, bytes, 0};
      ++next;
    }
  }
  if (strips_) strips_->run(x, count);
  return arrays_;
}

}  // namespace foveal::cpu
