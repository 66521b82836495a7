#include "cpu/volume/tiles.hpp"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.hpp"
#include "cpu/rewrites.hpp"
#include "plan/volume.hpp"

namespace foveal::cpu::volumes {
namespace {

constexpr std::int64_t kStreamedBytes = 16 << 20;
/// How many positions of the steady axis are worked out at once, and about how many elements their
/// repetition has.
constexpr std::int64_t kSteadyPositions = 1024;
constexpr std::int64_t kRepeatedElements = 512;

/// Pruned, and without its inputs' places, as tiles walk them in other ways than those say.
Program for_tiles(Program program) {
  program = pruned(std::move(program));
  for (Operand& input : program.inputs) input.places.clear();
  return program;
}

/// Which values change along no axis but `axis`.
std::vector<bool> steady_values(const Program& program, std::span<const Operand> inputs, int axis) {
  std::vector<bool> steady;
  for (const Value& value : program.values) {
    bool stays = value.kind == Value::Kind::uniform;
    if (value.kind == Value::Kind::load) {
      Dims strides = volume::strides_of(inputs[value.index]);
      strides[axis] = 0;
      stays = strides == Dims{0, 0, 0, 0};
    }
    steady.push_back(stays);
  }
  for (const Step& step : program.steps) {
    const bool stays = step.formula != nullptr &&
                       std::ranges::all_of(step.inputs, [&](int i) -> bool { return steady[i]; });
    for (const int result : step.results) steady[result] = stays;
  }
  return steady;
}

/// Takes the steady steps out of `program`, which gets a new input for each of their results.
Program split_off(Program& program, const std::vector<bool>& steady) {
  Program first = program;
  first.results.clear();
  std::erase_if(program.steps, [&](const Step& step) { return steady[step.results.front()]; });
  for (const Step& step : program.steps) {
    for (const int i : step.inputs) {
      Value& value = program.values[i];
      if (!steady[i] || value.kind == Value::Kind::uniform ||
          std::ranges::count(first.results, i) != 0)
        continue;
      first.results.push_back(i);
      value = {Value::Kind::load, value.type, static_cast<int>(program.inputs.size())};
      program.inputs.push_back({0, value.type, 1, 0, 0, {}});
    }
  }
  program = for_tiles(program);
  return for_tiles(first);
}

bool only_widens_samples(const Program& program) {
  const auto is_sample = [&](int i) { return program.values[i].kind == Value::Kind::sample; };
  for (const Step& step : program.steps) {
    for (std::size_t k = 0; k < step.inputs.size(); ++k) {
      if (is_sample(step.inputs[k]) && (!step.formula || step.formula->inputs[k] != DType::float32))
        return false;
    }
  }
  return std::ranges::none_of(program.results, is_sample);
}

Grid grid_of_floats(const float* start, const Tile& tile, std::optional<Pitches> pitches) {
  Grid grid = Grid::packed(start, tile.counts, 4);
  if (pitches) grid.strides = {4 * pitches->plane, 4 * pitches->row, 4};
  return grid;
}

}  // namespace

int sole_axis(const Operand& operand) {
  const Dims strides = volume::strides_of(operand);
  return std::count(strides.begin(), strides.end(), 0) == 3 ? volume::inner_axis(operand) : -1;
}

TileChain::TileChain(const Kernel& kernel, int source)
    : inputs_(kernel.before.inputs),
      type_(kernel.before.values[kernel.before.results[source]].type) {
  // The other sources have other shapes, so their operands must not be read.
  Program program = kernel.before;
  program.results = {program.results[source]};
  if (const Value& value = program.values[program.results[0]]; value.kind == Value::Kind::load) {
    loaded_ = {value.index};
  } else {
    translate(for_tiles(program), std::array{Operand{0, type_, 1, 0, 0, {}}}, kernel);
  }
}

TileChain::TileChain(const Kernel& kernel, const Dims& shape, bool offers_halves)
    : inputs_(kernel.after.inputs),
      outputs_(kernel.outputs),
      type_(kernel.samples.empty() ? DType::float32 : kernel.samples.front().type),
      streamed_(line_streamer() != nullptr &&
                shape.product() * size_of(outputs_[0].type) >= kStreamedBytes),
      shape_(shape) {
  if (kernel.after.steps.empty()) return;
  Program program = for_tiles(kernel.after);
  // That saves narrowing the samples only to widen them again.
  takes_halves_ = offers_halves && type_ == DType::float16 && only_widens_samples(program);
  if (takes_halves_) {
    type_ = DType::float32;
    for (Value& value : program.values) {
      if (value.kind == Value::Kind::sample) value.type = type_;
    }
  }
  translate(std::move(program), outputs_, kernel);
}

void TileChain::translate(Program program, std::span<const Operand> outputs, const Kernel& kernel) {
  for (const Value& value : program.values) {
    if (value.kind == Value::Kind::load && steady_axis_ < 0)
      steady_axis_ = sole_axis(inputs_[value.index]);
  }
  if (steady_axis_ >= 0) {
    const std::vector<bool> steady = steady_values(program, inputs_, steady_axis_);
    if (std::ranges::none_of(program.results, [&](int i) -> bool { return steady[i]; })) {
      const Program first = split_off(program, steady);
      steady_results_.assign(program.inputs.begin() + std::ssize(inputs_), program.inputs.end());
      steady_.emplace(first, steady_results_, kernel.uniforms);
    }
  }
  for (const Value& value : program.values) {
    if (value.kind == Value::Kind::load && value.index < std::ssize(inputs_))
      loaded_.push_back(value.index);
  }
  chain_.emplace(program, outputs, kernel.uniforms);
}

TileMover::TileMover(const TileChain& chain, const Memory& memory)
    : chain_(chain),
      converter_(chain.outputs_.empty() ? widener(chain.type_, DType::float32)
                                        : narrower(DType::float32, chain.type_)),
      streamers_(chain.streamed_ ? chain.outputs_.size() : 0),
      steady_(chain.steady_results_.size()) {
  const auto port_of = [&](const Operand& operand) {
    Cursor first{};
    memory.seek(std::span(&operand, 1), 0, 0, &first);
    const Dims strides = volume::strides_of(operand);
    return Port{first.row, {strides[0], strides[1], strides[2], strides[3]}, size_of(operand.type)};
  };
  std::ranges::transform(chain.inputs_, std::back_inserter(inputs_), port_of);
  std::ranges::transform(chain.outputs_, std::back_inserter(outputs_), port_of);
  if (chain.steady_) steady_strips_.emplace(*chain.steady_);
  if (!chain.chain_) return;
  strips_.emplace(*chain.chain_);
  // Tables stay there.
  for (std::size_t i = 0; i < inputs_.size(); ++i) strips_->inputs[i] = {inputs_[i].origin, 0, 0};
}

Grid TileMover::Port::grid_of(const Tile& tile) const {
  std::uint8_t* start = origin;
  for (int axis = 0; axis < 4; ++axis) start += tile.start[axis] * strides[axis];
  return {start, {strides[tile.axes[0]], strides[tile.axes[1]], strides[tile.axes[2]]}, size};
}

float* TileMover::plain_floats(const Tile& tile) const {
  if (strips_ || chain_.type_ != DType::float32 || outputs_.size() > 1) return nullptr;
  const Port& port = outputs_.empty() ? inputs_[chain_.loaded_[0]] : outputs_[0];
  return port.strides[3] == 4 ? reinterpret_cast<float*>(port.grid_of(tile).start) : nullptr;
}

void TileMover::run_steady(std::int64_t first, std::int64_t length) {
  if (first >= steady_range_.first && first + length <= steady_range_.second) return;
  const int axis = chain_.steady_axis_;
  length = std::max(length, std::min(chain_.shape_[axis] - first, kSteadyPositions));
  steady_range_ = {first, first + length};
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const std::int64_t step = inputs_[i].strides[axis];
    steady_strips_->inputs[i] = {inputs_[i].origin + first * step, step, 0};
  }
  for (std::size_t k = 0; k < steady_.size(); ++k) {
    steady_strips_->outputs[k] = {reinterpret_cast<std::uint8_t*>(steady_[k][0].reserve(length)),
                                  size_of(chain_.steady_results_[k].type), 0};
  }
  steady_strips_->run(0, length);
}

void TileMover::repeat_steady(const Tile& tile) {
  Repetition wanted{tile.start[chain_.steady_axis_], 1, 1, 0};
  for (int k = 0; k < 3; ++k) {
    if (wanted.length > 1) wanted.each *= tile.counts[k];
    if (tile.axes[k] == chain_.steady_axis_) wanted.length = tile.counts[k];
  }
  const std::int64_t period = wanted.length * wanted.each;
  wanted.count = std::min(tile.count(), round_up(kRepeatedElements, std::lcm(period, kStageBlock)));
  if (std::exchange(repeated_, wanted) == wanted) return;
  run_steady(wanted.first, wanted.length);
  const Triple counts{wanted.count / period, wanted.length, wanted.each};
  for (std::size_t k = 0; k < steady_.size(); ++k) {
    const Cursor& line = steady_strips_->outputs[k];
    const auto size = static_cast<int>(line.step);
    copy({line.row + (wanted.first - steady_range_.first) * size, {0, size, 0}, size},
         Grid::packed(steady_[k][1].reserve(wanted.count), counts, size), counts);
  }
}

/// They run over a whole tile as one row, since short rows would waste most of each strip.
void TileMover::run_steps(const Tile& tile) {
  for (const int i : chain_.loaded_) {
    Grid grid = inputs_[i].grid_of(tile);
    const bool still = grid.strides == Triple{};
    if (!still && !grid.is_packed(tile.counts)) {
      const Grid packed = inputs_[i].packed_grid(tile);
      copy(grid, packed, tile.counts);
      grid = packed;
    }
    strips_->inputs[i] = {grid.start, still ? 0 : grid.size, 0};
  }
  if (!steady_strips_) return strips_->run(0, tile.count());
  repeat_steady(tile);
  for (std::int64_t at = 0; at < tile.count(); at += repeated_.count) {
    for (std::size_t k = 0; k < steady_.size(); ++k) {
      const std::int64_t size = steady_strips_->outputs[k].step;
      auto* start = reinterpret_cast<std::uint8_t*>(steady_[k][1].reserve(repeated_.count));
      strips_->inputs[inputs_.size() + k] = {start - at * size, size, 0};
    }
    strips_->run(at, std::min(repeated_.count, tile.count() - at));
  }
}

void TileMover::read(const Tile& tile, float* to, std::optional<Pitches> pitches) {
  if (tile.count() == 0) return;
  const Grid target = grid_of_floats(to, tile, pitches);
  const bool wide = chain_.type_ == DType::float32;
  if (!strips_) {
    // Among rows that lie apart, a copy asks for the next tile's, and a conversion for no one's.
    const Grid source = grid_of(tile);
    return wide && !source.is_packed(tile.counts) ? copy(source, target, tile.counts)
                                                  : converter_.run(source, target, tile.counts);
  }
  const Grid made =
      wide && target.is_packed(tile.counts)
          ? target
          : Grid::packed(narrow_.reserve(tile.count()), tile.counts, size_of(chain_.type_));
  strips_->outputs[0] = {made.start, made.size, 0};
  run_steps(tile);
  if (made.start == target.start) return;
  wide ? copy(made, target, tile.counts) : converter_.run(made, target, tile.counts);
}

Grid TileMover::target_of(std::size_t output, const Tile& tile) {
  const Grid grid = outputs_[output].grid_of(tile);
  const bool in_place = streamers_.empty() && (!strips_ || grid.is_packed(tile.counts));
  return in_place ? grid : outputs_[output].packed_grid(tile);
}

void TileMover::deliver(std::size_t output, const Tile& tile, const Grid& made) {
  const Grid grid = outputs_[output].grid_of(tile);
  if (grid.start == made.start) return;
  streamers_.empty() ? copy(made, grid, tile.counts)
                     : stream(streamers_[output], made, grid, tile.counts);
}

void TileMover::write(const Tile& tile, const float* from, std::optional<Pitches> pitches) {
  Grid samples = grid_of_floats(from, tile, pitches);
  const bool wide = chain_.type_ == DType::float32;
  if (!strips_) {
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      const Grid made = wide && !streamers_.empty() ? samples : target_of(k, tile);
      if (made.start != samples.start) converter_.run(samples, made, tile.counts);
      deliver(k, tile, made);
    }
    return;
  }
  if (!wide || !samples.is_packed(tile.counts)) {
    const Grid narrow =
        Grid::packed(narrow_.reserve(tile.count()), tile.counts, size_of(chain_.type_));
    converter_.run(samples, narrow, tile.counts);
    samples = narrow;
  }
  strips_->samples[0] = samples.start;
  for (std::size_t k = 0; k < outputs_.size(); ++k)
    strips_->outputs[k] = {target_of(k, tile).start, outputs_[k].size, 0};
  run_steps(tile);
  for (std::size_t k = 0; k < outputs_.size(); ++k)
    deliver(k, tile, Grid::packed(strips_->outputs[k].row, tile.counts, outputs_[k].size));
}

}  // namespace foveal::cpu::volumes
