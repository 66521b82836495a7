#include "cpu/volume/tiles.hpp"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.hpp"
#include "plan/volume.hpp"

namespace foveal::cpu::volumes {
namespace {

void convert(Stage stage, const void* from, void* to, std::int64_t count) {
  stage(&from, &to, static_cast<int>(round_up(count, kStageBlock)));
}

}  // namespace

float* Floats::reserve(std::int64_t count) {
  if (count > capacity_) {
    capacity_ = count;
    const std::int64_t bytes = 4 * (count + kStageBlock);
    memory_ = Workspace(bytes);
    std::memset(memory_.data(), 0, bytes);
  }
  return memory_.data<float>();
}

TileChain::TileChain(const Kernel& kernel, int source)
    : inputs_(kernel.before.inputs),
      type_(kernel.before.values[kernel.before.results[source]].type) {
  // The other sources have other shapes, so their operands must not be read.
  Program program = kernel.before;
  const std::vector<bool> needed = volume::values_behind(program, source);
  program.results = {program.results[source]};
  std::erase_if(program.steps, [&](const Step& step) {
    return std::none_of(step.results.begin(), step.results.end(),
                        [&](int value) -> bool { return needed[value]; });
  });
  for (std::size_t i = 0; i < needed.size(); ++i) {
    Value& value = program.values[i];
    if (!needed[i]) value.kind = Value::Kind::computed;
    if (value.kind == Value::Kind::load) used_.push_back(value.index);
  }
  for (const Step& step : program.steps) {
    if (!step.formula) used_.push_back(step.table.input);
  }
  if (program.values[program.results[0]].kind != Value::Kind::load) {
    chain_.emplace(program, std::array{Operand{0, type_, 1, 0, 0, {}}}, kernel.uniforms);
  }
}

TileChain::TileChain(const Kernel& kernel)
    : inputs_(kernel.after.inputs), outputs_(kernel.outputs), type_(kernel.samples.front().type) {
  for (int i = 0; i < std::ssize(inputs_); ++i) used_.push_back(i);
  if (!kernel.after.steps.empty()) chain_.emplace(kernel.after, outputs_, kernel.uniforms);
}

TileMover::TileMover(const TileChain& chain, const Memory& memory)
    : chain_(chain),
      memory_(memory),
      inputs_(chain.inputs_.size()),
      outputs_(chain.outputs_.size()) {
  if (chain.chain_) strips_.emplace(*chain.chain_);
}

TileMover::Grid TileMover::packed_grid(Floats& memory, const Tile& tile, int size) {
  return {reinterpret_cast<std::uint8_t*>(memory.reserve(tile.count())), tile.columns * size, size};
}

void TileMover::copy(const Grid& from, const Grid& to, const Tile& tile, int size) {
  if (from.step == size && to.step == size) {
    for (std::int64_t y = 0; y < tile.rows; ++y)
      std::memcpy(to.start + y * to.row, from.start + y * from.row, tile.columns * size);
    return;
  }
  const auto move = [from, to, rows = tile.rows, columns = tile.columns]<int kSize>() {
    for (std::int64_t y = 0; y < rows; ++y) {
      const std::uint8_t* source = from.start + y * from.row;
      std::uint8_t* target = to.start + y * to.row;
#pragma GCC unroll 4
      for (std::int64_t x = 0; x < columns; ++x)
        std::memcpy(target + x * to.step, source + x * from.step, kSize);
    }
  };
  size == 1 ? move.operator()<1>() : size == 2 ? move.operator()<2>() : move.operator()<4>();
}

TileMover::Grid TileMover::grid_of(const Operand& operand, const Tile& tile) const {
  const Dims strides = volume::strides_of(operand);
  Cursor first{};
  memory_.seek(std::span(&operand, 1), 0, 0, &first);
  for (int axis = 0; axis < 4; ++axis) first.row += tile.start[axis] * strides[axis];
  const std::int64_t step = strides[tile.columns == 1 ? tile.down : tile.across];
  return {first.row, tile.rows == 1 ? step * tile.columns : strides[tile.down], step};
}

/// Steps run over a whole tile as one row, since short rows would waste most of each strip.
void TileMover::open_inputs(const Tile& tile) {
  for (const int i : chain_.used_) {
    Grid grid = grid_of(chain_.inputs_[i], tile);
    if (grid.row != grid.step * tile.columns) {
      const int size = size_of(chain_.inputs_[i].type);
      Packed& packed = inputs_[i];
      const Grid own = packed_grid(packed.memory, tile, size);
      // Values for each channel serve many tiles.
      if (packed.from != grid || packed.rows < tile.rows || packed.columns != tile.columns) {
        copy(grid, own, tile, size);
        packed.from = grid;
        packed.rows = tile.rows;
        packed.columns = tile.columns;
      }
      grid = own;
    }
    strips_->inputs[i] = {grid.start, grid.step, 0};
  }
}

void TileMover::read(const Tile& tile, float* to, std::int64_t pitch) {
  if (tile.rows <= 0 || tile.columns <= 0) return;
  const int size = size_of(chain_.type_);
  Grid grid{};
  if (strips_) {
    open_inputs(tile);
    grid = packed_grid(narrow_, tile, size);
    strips_->outputs[0] = {grid.start, size, 0};
    strips_->run(0, tile.count());
  } else {
    grid = grid_of(chain_.inputs_[chain_.used_.front()], tile);
  }
  if (chain_.type_ != DType::float32) {
    const Grid narrow = packed_grid(narrow_, tile, size);
    if (!strips_) copy(grid, narrow, tile, size);
    grid = packed_grid(wide_, tile, 4);
    convert(widener(chain_.type_, DType::float32), narrow.start, grid.start, tile.count());
  }
  copy(grid, {reinterpret_cast<std::uint8_t*>(to), 4 * pitch, 4}, tile, 4);
}

void TileMover::write(const Tile& tile, const float* from) {
  const int size = size_of(chain_.type_);
  Grid samples{reinterpret_cast<std::uint8_t*>(const_cast<float*>(from)), 4 * tile.columns, 4};
  if (chain_.type_ != DType::float32) {
    samples = packed_grid(narrow_, tile, size);
    convert(narrower(DType::float32, chain_.type_), from, samples.start, tile.count());
  }
  if (!strips_) {
    for (const Operand& output : chain_.outputs_) copy(samples, grid_of(output, tile), tile, size);
    return;
  }
  open_inputs(tile);
  strips_->samples[0] = samples.start;
  for (std::size_t k = 0; k < outputs_.size(); ++k) {
    Grid grid = grid_of(chain_.outputs_[k], tile);
    if (grid.row != grid.step * tile.columns)
      grid = packed_grid(outputs_[k], tile, size_of(chain_.outputs_[k].type));
    strips_->outputs[k] = {grid.start, grid.step, 0};
  }
  strips_->run(0, tile.count());
  for (std::size_t k = 0; k < outputs_.size(); ++k) {
    const Grid grid = grid_of(chain_.outputs_[k], tile);
    const int own = size_of(chain_.outputs_[k].type);
    if (grid.row != grid.step * tile.columns)
      copy(packed_grid(outputs_[k], tile, own), grid, tile, own);
  }
}

}  // namespace foveal::cpu::volumes
