#include "cpu/after_rows.hpp"

#include "core/arithmetic.hpp"

namespace foveal::cpu {

AfterChain::AfterChain(const Kernel& kernel, bool planar) : kernel_(kernel) {
  const int channels = kernel.samples.front().channels;
  const int each = planar ? 1 : channels;
  Program program = kernel.after;
  const int first = static_cast<int>(program.inputs.size());
  for (Operand array : kernel.samples) {
    array.channels = each;
    array.places.clear();
    program.inputs.insert(program.inputs.end(), channels / each, array);
    pixel_bytes_.insert(pixel_bytes_.end(), channels / each, array.pixel_bytes());
  }
  if (each == channels && kernel.writes_plainly()) return;
  for (Value& value : program.values) {
    if (value.kind != Value::Kind::sample) continue;
    value = {Value::Kind::load, value.type, first + value.channel / each, value.channel % each};
  }
  chain_ = Chain::of_elements(program, kernel.outputs, kernel.uniforms);
}

AfterRows::AfterRows(const AfterChain& chain, const Memory& memory, std::int64_t capacity,
                     bool streamed, int height)
    : chain_(chain),
      memory_(memory),
      capacity_(capacity),
      streamers_(streamed && !chain.chain_ ? chain.pixel_bytes_.size() : 0) {
  while (arrays_.size() < chain.pixel_bytes_.size()) arrays_.emplace_back();
  if (chain.chain_) {
    strips_.emplace(*chain.chain_, streamed);
  } else {
    for (const Operand& output : chain.kernel_.outputs) outputs_.emplace_back(memory, output);
  }
  for (std::size_t k = 0; k < arrays_.size() && (strips_ || streamed); ++k) {
    arrays_[k] = own_.emplace_back(height * own_pitch(k)).data();
  }
}

// An odd number of cache lines, so that rows do not share their cache sets.
std::int64_t AfterRows::own_pitch(std::size_t k) const {
  return round_up(capacity_, kStageBlock) * chain_.pixel_bytes_[k] | 64;
}

void AfterRows::close_own(std::int64_t count, int height) {
  for (int row = 0; row < height; ++row) {
    for (std::size_t k = 0; k < streamers_.size(); ++k) {
      const int bytes = chain_.pixel_bytes_[k];
      streamers_[k].copy(outputs_[k].row(n_, y_ + row) + x_ * bytes,
                         arrays_[k] + row * own_pitch(k), count * bytes);
    }
  }
  if (!strips_) return;
  const Kernel& kernel = chain_.kernel_;
  strips_->run_rows(x_, count, height, [&](std::int64_t row) {
    memory_.seek(kernel.outputs, n_, y_ + row, strips_->outputs.data());
    memory_.seek(kernel.after.inputs, n_, y_ + row, strips_->inputs.data());
    for (std::size_t k = 0; k < arrays_.size(); ++k) {
      const int bytes = chain_.pixel_bytes_[k];
      strips_->inputs[kernel.after.inputs.size() + k] = {
          arrays_[k] + row * own_pitch(k) - x_ * bytes, bytes, 0, {own_pitch(k)}};
    }
  });
}

}  // namespace foveal::cpu
