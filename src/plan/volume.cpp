#include "plan/volume.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/arithmetic.hpp"

namespace foveal::volume {

namespace {

// What a thread of a GPU keeps, how many threads add up without a barrier, and how many such teams
// a work-group can have.
constexpr int kLaneElements = 32;
constexpr int kMaxLanes = 32;
constexpr int kMaxTeams = 32;

}  // namespace

int Lines::lanes() const {
  return std::min<int>(std::bit_ceil<unsigned>(divide_up(length, kLaneElements)), kMaxLanes);
}

int Lines::part_length() const {
  constexpr int kLongest = kMaxLanes * kLaneElements;
  const std::int64_t teams = std::bit_ceil<unsigned>(divide_up(length, kLongest));
  if (teams == 1) return length;
  return teams > kMaxTeams ? kLongest
                           : static_cast<int>(round_up(divide_up(length, teams), kMaxLanes));
}

int Lines::parts() const {
  return length == 0 ? 1 : static_cast<int>(divide_up(length, part_length()));
}

Dims strides_of(const Operand& operand) {
  const Place& place = operand.places.front();
  return {place.batch, operand.plane, place.row, place.step};
}

int inner_axis(const Operand& operand) {
  const Dims strides = strides_of(operand);
  int inner = 3;
  for (int axis = 2; axis >= 0; --axis) {
    if (strides[axis] == 0) continue;
    if (strides[inner] == 0 || std::abs(strides[axis]) < std::abs(strides[inner])) inner = axis;
  }
  return inner;
}

std::vector<bool> values_behind(const Program& program, int result) {
  std::vector<bool> needed(program.values.size());
  needed[program.results[result]] = true;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    const auto is_needed = [&](int value) -> bool { return needed[value]; };
    if (std::none_of(step->results.begin(), step->results.end(), is_needed)) continue;
    for (const int input : step->inputs) needed[input] = true;
  }
  return needed;
}

Dims join_positions(const Kernel& kernel, Dims shape) {
  for (int axis = 1; axis >= 0; --axis) {
    bool joins = true;
    Kernel::for_each_operand(kernel, [&](const Operand& operand) {
      const Dims strides = strides_of(operand);
      joins = joins && (shape[axis] == 1 || strides[axis] == strides[2] * shape[2]);
    });
    if (!joins) break;
    shape[2] *= std::exchange(shape[axis], 1);
  }
  return shape;
}

}  // namespace foveal::volume
