#include "cpu/after_rows.hpp"

namespace foveal::cpu {

AfterChain::AfterChain(const Kernel& kernel, bool planar) : kernel_(kernel) {
  const int channels = kernel.samples.front().channels;
  const int each = planar ? 1 : channels;
  Program program = kernel.after;
  const int first = static_cast<int>(program.inputs.size());
  for (Operand array : kernel.samples) {
    array.channels = each;
    program.inputs.insert(program.inputs.end(), channels / each, array);
    pixel_bytes_.insert(pixel_bytes_.end(), channels / each, array.pixel_bytes());
  }
  if (each == channels && kernel.writes_plainly()) return;
  for (Value& value : program.values) {
    if (value.kind != Value::Kind::sample) continue;
    value = {Value::Kind::load, value.type, first + value.channel / each, value.channel % each};
  }
  chain_.emplace(program, kernel.outputs, kernel.uniforms);
}

AfterRows::AfterRows(const AfterChain& chain, const Memory& memory, std::int64_t capacity,
                     bool streamed)
    : chain_(chain),
      memory_(memory),
      streamers_(streamed && !chain.chain_ ? chain.pixel_bytes_.size() : 0),
      arrays_(chain.pixel_bytes_.size()) {
  if (chain.chain_) {
    strips_.emplace(*chain.chain_, streamed);
  } else {
    outputs_.resize(arrays_.size());
  }
  for (std::size_t k = 0; k < arrays_.size() && (strips_ || streamed); ++k) {
    arrays_[k] = own_.emplace_back(capacity * chain.pixel_bytes_[k]).data();
  }
}

std::span<std::uint8_t* const> AfterRows::open(std::int64_t n, std::int64_t y, std::int64_t x) {
  const Kernel& kernel = chain_.kernel_;
  x_ = x;
  memory_.seek(kernel.outputs, n, y, (strips_ ? strips_->outputs : outputs_).data());
  if (strips_) memory_.seek(kernel.after.inputs, n, y, strips_->inputs.data());
  for (std::size_t k = 0; k < arrays_.size(); ++k) {
    const int bytes = chain_.pixel_bytes_[k];
    if (strips_) {
      strips_->inputs[kernel.after.inputs.size() + k] = {arrays_[k] - x * bytes, bytes, 0};
    } else if (streamers_.empty()) {
      arrays_[k] = outputs_[k].row + x * bytes;
    }
  }
  return arrays_;
}

void AfterRows::close(std::int64_t count) {
  if (strips_) strips_->run(x_, count);
  for (std::size_t k = 0; k < streamers_.size(); ++k) {
    const int bytes = chain_.pixel_bytes_[k];
    streamers_[k].copy(outputs_[k].row + x_ * bytes, arrays_[k], count * bytes);
  }
}

}  // namespace foveal::cpu
