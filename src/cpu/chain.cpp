#include "cpu/chain.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "core/value_range.hpp"
#include "cpu/lookups.hpp"
#include "cpu/rewrites.hpp"
#include "cpu/strips.hpp"
#include "cpu/tabulate.hpp"

namespace foveal::cpu {
namespace {

/// Longer strips of colour crowd the first cache, if two threads share it.
constexpr int kLongestColourStrip = 1024;

/// The uniform's values as integers, if they all are whole numbers that fit `narrow`.
std::optional<Uniform> narrowed(Uniform uniform, DType type, DType narrow) {
  const ValueRange range = range_of(narrow);
  for (std::uint32_t& bits : std::span(uniform.bits).first(uniform.period)) {
    const double value = type == DType::float32 ? std::bit_cast<float>(bits)
                                                : static_cast<double>(std::bit_cast<int>(bits));
    if (value < range.low || value > range.high || value != std::floor(value) ||
        (value == 0 && std::signbit(value))) {
      return std::nullopt;
    }
    bits = static_cast<int>(value);
  }
  return uniform;
}

/// The step's formula, in its form for parameters that are one number each if it can be.
const Formula& formula_of(const Program& program, const Step& step,
                          std::span<const Uniform> uniforms) {
  const Formula& formula = *step.formula;
  const auto is_number = [&](int index) {
    const Value& value = program.values[index];
    return value.kind == Value::Kind::uniform && uniforms[value.index].period == 1;
  };
  const bool numbers =
      std::all_of(step.inputs.begin() + formula.pixel_inputs, step.inputs.end(), is_number);
  return numbers && formula.of_numbers != nullptr ? *formula.of_numbers : formula;
}

}  // namespace

Chain::Chain(const Program& program, std::span<const Operand> outputs,
             std::span<const Uniform> uniforms) {
  const std::optional<Tabulated> tabulated = tabulate(program, uniforms);
  translate(tabulated ? tabulated->program : program, outputs, uniforms);
  if (!tabulated) return;
  for (const Program& entry : tabulated->entries) add_table(entry, uniforms);
}

Chain Chain::of_elements(const Program& program, std::span<const Operand> outputs,
                         std::span<const Uniform> uniforms) {
  const auto single =
      outputs.size() == 1 && outputs[0].is_dense() ? by_element(program, uniforms) : std::nullopt;
  if (!single) return {program, outputs, uniforms};
  Chain chain(*single, std::array{Operand{0, outputs[0].type, 1, 0, 0, {}}}, uniforms);
  chain.positions_ = outputs[0].channels;
  return chain;
}

void Chain::add_table(const Program& entry, std::span<const Uniform> uniforms) {
  const Operand result{0, entry.values[entry.results[0]].type, 1, 0, 0, {}};
  Chain chain;
  chain.translate(entry, std::span(&result, 1), uniforms);
  std::array<std::uint8_t, kByteValues> bytes;
  std::iota(bytes.begin(), bytes.end(), 0);
  const int size = result.pixel_bytes();
  Strips strips(chain);
  strips.inputs[0] = {bytes.data(), 1, 0};
  strips.outputs[0] = {tables_.emplace_back(1L * kByteValues * size).data(), size, 0};
  strips.run(0, kByteValues);
}

// Slots are strips. The first ones are the program's values; conversions add more.
void Chain::translate(const Program& program, std::span<const Operand> outputs,
                      std::span<const Uniform> uniforms) {
  slot_count_ = static_cast<int>(program.values.size());
  add_loads(program, uniforms);
  for (const Step& step : program.steps) {
    step.formula ? add_step(program, step, uniforms) : add_lookup(program, step, uniforms);
  }
  add_stores(program, outputs);
  fill_constants(program);
  for (const Value& value : program.values) {
    if (value.kind != Value::Kind::uniform) make_room(size_of(value.type));
  }
  for (const auto* transfers : {&loads_, &stores_}) {
    for (const Transfer& one : *transfers) {
      make_room(one.size);
      if (one.channels > 1 || calls_.size() > 1) strip_ = std::min(strip_, kLongestColourStrip);
      widest_pixel_ = std::max(widest_pixel_, one.size * one.channels);
      works_in_place_ = works_in_place_ || one.direct;
    }
  }
  one_pass_ = is_one_pass();
  regrouping_ = find_regrouping();
}

std::optional<Chain::Regrouping> Chain::find_regrouping() const {
  const bool joins = stores_.size() == 1;
  const std::vector<Transfer>& whole = joins ? stores_ : loads_;
  const std::vector<Transfer>& parts = joins ? loads_ : stores_;
  if (!calls_.empty() || whole.size() != 1 || whole[0].channels == 1 || whole[0].shift != 0 ||
      std::ssize(parts) != whole[0].channels) {
    return std::nullopt;
  }
  Regrouping found{joins, {}};
  for (int c = 0; c < whole[0].channels; ++c) {
    const auto part = std::ranges::find_if(parts, [&](const Transfer& one) {
      return one.direct && one.slots[0] == whole[0].slots[c];
    });
    if (part == parts.end()) return std::nullopt;
    found.planes[c] = static_cast<int>(part - parts.begin());
  }
  return found;
}

bool Chain::is_one_pass() const {
  return !calls_.empty() && calls_.back().stage != nullptr && !calls_.back().lasting &&
         std::all_of(calls_.begin(), calls_.end() - 1, [](const Call& c) { return c.lasting; }) &&
         std::ranges::all_of(loads_, &Transfer::direct) && stores_.size() == 1 &&
         stores_[0].direct && periodic_.empty() && samples_.empty();
}

void Chain::add_loads(const Program& program, std::span<const Uniform> uniforms) {
  const int unused = slot_count_++;
  for (const Operand& input : program.inputs) {
    const int size = size_of(input.type);
    loads_.push_back({size,
                      input.channels,
                      input.shift_x,
                      {unused, unused, unused, unused},
                      splitter(size, input.channels, input.shift_x != 0),
                      nullptr,
                      nullptr,
                      input.channels == 1 && input.shift_x == 0});
    const auto still = [](const Place& place) { return place.step == 0; };
    loads_.back().still =
        !input.places.empty() && std::all_of(input.places.begin(), input.places.end(), still);
  }
  for (int slot = 0; slot < std::ssize(program.values); ++slot) {
    const Value& value = program.values[slot];
    if (value.kind == Value::Kind::load) {
      loads_[value.index].slots[value.channel] = slot;
      loads_[value.index].used = true;
    }
    if (value.kind == Value::Kind::uniform) uniforms_.push_back({slot, uniforms[value.index], 4});
    if (value.kind == Value::Kind::sample) {
      samples_.push_back({slot, value.channel, size_of(value.type)});
    }
  }
}

void Chain::add_stores(const Program& program, std::span<const Operand> outputs) {
  const std::vector<bool> lasting = find_lasting();
  auto result = program.results.begin();
  for (const Operand& output : outputs) {
    const int size = size_of(output.type);
    const Value& value = program.values[*result];
    const bool is_split = value.kind == Value::Kind::load && loads_[value.index].splits_in_place();
    const bool direct = output.channels == 1 && !lasting[*result] &&
                        (value.kind == Value::Kind::computed || is_split) &&
                        std::count(program.results.begin(), program.results.end(), *result) == 1;
    Transfer store{size,
                   output.channels,
                   0,
                   {},
                   nullptr,
                   joiner(size, output.channels),
                   streaming_joiner(size, output.channels),
                   direct};
    std::copy_n(result, output.channels, store.slots.begin());
    result += output.channels;
    stores_.push_back(store);
  }
}

void Chain::fill_constants(const Program& program) {
  // A number that is only read in a narrower type needs no strip of its own.
  std::erase_if(uniforms_, [&](const Fixed& fixed) {
    const auto reads = [&](const Call& call) {
      return std::count(call.slots.begin(), call.slots.begin() + call.inputs, fixed.slot) != 0;
    };
    return std::ranges::none_of(calls_, reads) &&
           std::ranges::count(program.results, fixed.slot) == 0;
  });
  constants_ = Workspace(std::ssize(uniforms_) * kStripBytes);
  std::uint8_t* next = constants_.data();
  for (Fixed& fixed : uniforms_) {
    fixed.strip = std::exchange(next, next + kStripBytes);
    std::ptrdiff_t filled = 0;
    for (int i = 0; i < fixed.uniform.period; ++i, filled += fixed.size)
      std::memcpy(fixed.strip + filled, &fixed.uniform.bits[i], fixed.size);
    for (; filled < kStripBytes; filled *= 2)
      std::memcpy(fixed.strip + filled, fixed.strip, std::min(filled, kStripBytes - filled));
    if (fixed.uniform.period != 1) periodic_.push_back(fixed);
  }
}

/// Marks the lasting calls, and says which slots they fill.
std::vector<bool> Chain::find_lasting() {
  std::vector<bool> lasting(slot_count_);
  for (const Transfer& load : loads_) {
    for (int c = 0; c < load.channels; ++c) lasting[load.slots[c]] = load.still;
  }
  for (const Fixed& fixed : uniforms_) lasting[fixed.slot] = fixed.uniform.period == 1;
  for (Call& call : calls_) {
    call.lasting = call.stage && std::all_of(call.slots.begin(), call.slots.begin() + call.inputs,
                                             [&](int slot) { return lasting[slot]; });
    for (int k = 0; k < call.results; ++k) lasting[call.slots[call.inputs + k]] = call.lasting;
  }
  return lasting;
}

void Chain::make_room(int element_size) { strip_ = std::min(strip_, kStripRoom / element_size); }

int Chain::add_conversion(Stage stage, int from, int to) {
  calls_.push_back({stage, 1, 1, {from, to}});
  return to;
}

void Chain::add_step(const Program& program, const Step& step, std::span<const Uniform> uniforms) {
  const Formula& formula = formula_of(program, step, uniforms);
  const auto stored = [&](int index) {
    const DType type = program.values[index].type;
    return type == DType::boolean ? DType::uint8 : type;
  };
  const auto all_fit = [&](std::int64_t count, DType type) {
    return std::all_of(step.inputs.begin(), step.inputs.begin() + count, [&](int index) {
      const Value& value = program.values[index];
      return stored(index) == type || (value.kind == Value::Kind::uniform &&
                                       narrowed(uniforms[value.index], value.type, type));
    });
  };
  // So many leading inputs, and perhaps the results, are of type `narrow`.
  DType narrow = stored(step.results.front());
  std::int64_t narrow_inputs = std::ssize(step.inputs);
  bool narrow_results = true;
  Stage stage = formula.narrow_stage(narrow, false);
  const bool fits = stage != nullptr && all_fit(narrow_inputs, narrow);
  const auto all_short = [&](DType type) {
    const auto is_short = [&](int index) {
      const Value& value = program.values[index];
      if (value.kind == Value::Kind::uniform)
        return narrowed(uniforms[value.index], value.type, type).has_value();
      return value.type == type || stored(index) == DType::uint8 ||
             (value.type == DType::int8 && type == DType::int16);
    };
    return formula.narrow_stage(type, false) != nullptr && is_short(step.results.front()) &&
           std::ranges::all_of(step.inputs, is_short);
  };
  // Bytes that need passes of their own anyway take half as long to 16 bits as to 32.
  const DType shorts = all_short(DType::int16) ? DType::int16 : DType::uint16;
  const bool in_shorts = !fits &&
                         !(narrow == DType::uint8 && all_fit(formula.pixel_inputs, narrow)) &&
                         all_short(shorts);
  const bool to_bytes = in_shorts && narrow == DType::uint8;
  if (in_shorts) {
    narrow_results = to_bytes || narrow == shorts;
    narrow = shorts;
    make_room(2);
    stage = formula.narrow_stage(narrow, to_bytes);
  } else if (!fits && formula.short_stage(narrow) && all_fit(formula.pixel_inputs, narrow)) {
    narrow_inputs = formula.pixel_inputs;
    stage = formula.short_stage(narrow);
  } else if (!fits) {
    narrow_results = narrow == DType::uint8;
    narrow = DType::uint8;
    bool byte_pixels = all_fit(formula.pixel_inputs, narrow);
    if (!formula.stage(byte_pixels, narrow_results)) byte_pixels = narrow_results = false;
    narrow_inputs = byte_pixels ? formula.pixel_inputs : 0;
    stage = formula.stage(byte_pixels, narrow_results);
  }

  const std::size_t first_call = calls_.size();
  Call call{stage, 0, 0, {}};
  const bool is_wide = stage == formula.stage(false, false);
  if (is_wide) call.streaming = formula.streaming_stage();
  if (formula.numbers_only)
    call.numbers = static_cast<int>(step.inputs.size()) - formula.pixel_inputs;
  for (int slot : step.inputs) {
    const Value& value = program.values[slot];
    const DType wide = formula.inputs[call.inputs];
    if (call.inputs >= narrow_inputs) {
      if (call.inputs < formula.pixel_inputs || !formula.numbers_only || value.type != wide)
        make_room(4);
      if (value.type != wide) slot = add_conversion(widener(value.type, wide), slot, slot_count_++);
    } else if (value.kind == Value::Kind::uniform) {
      slot = slot_count_++;
      uniforms_.push_back({slot,
                           narrowed(uniforms[value.index], value.type, narrow).value_or(Uniform{}),
                           size_of(narrow)});
    } else if (in_shorts && value.type != narrow) {
      slot = add_conversion(widener(value.type, narrow), slot, slot_count_++);
    }
    call.slots[call.inputs++] = slot;
  }
  for (const int result : step.results) {
    const bool ready =
        narrow_results || program.values[result].type == formula.results[call.results];
    call.slots[call.inputs + call.results++] = ready ? result : slot_count_++;
  }
  calls_.push_back(call);
  for (int k = 0; k < call.results; ++k) {
    const int result = step.results[k];
    const int slot = call.slots[call.inputs + k];
    if (slot != result) {
      if (!in_shorts) make_room(4);
      add_conversion(narrower(in_shorts ? narrow : formula.results[k], program.values[result].type),
                     slot, result);
    }
  }
  // A stage that reads or writes bytes converts them itself.
  if (formula.only_converts && ((in_shorts && !to_bytes) || is_wide)) drop_copy(first_call, stage);
}

/// Of the calls from `first` on, a conversion before or after the `copy` takes its place.
void Chain::drop_copy(std::size_t first, Stage copy) {
  if (calls_.size() - first < 2) return;
  const auto call = calls_.begin() + static_cast<std::ptrdiff_t>(first);
  if (call[0].stage == copy) {
    call[1].slots[0] = call[0].slots[0];
    calls_.erase(call);
  } else {
    call[0].slots[1] = call[1].slots[1];
    calls_.erase(call + 1);
  }
}

void Chain::add_lookup(const Program& program, const Step& step,
                       std::span<const Uniform> uniforms) {
  const Table& table = step.table;
  const auto number = [&](int uniform) { return static_cast<int>(uniforms[uniform].bits[0]); };
  int index = step.inputs[0];
  const DType type = program.values[index].type;
  const int size = size_of(program.values[step.results[0]].type);
  const bool is_own = table.input < 0;
  const int last = table.last >= 0 ? number(table.last) : size_of(type) == 1 ? 255 : 65535;
  const bool bytes = last < kByteValues;
  if (!is_own && type != DType::int32 && !(bytes && type == DType::uint8)) {
    make_room(4);
    index = add_conversion(widener(type, DType::int32), index, slot_count_++);
  }
  if (!is_own && bytes && type != DType::uint8)
    index = add_conversion(narrower(DType::int32, DType::uint8), index, slot_count_++);
  const Lookup lookup{
      table.input,      size, is_own ? size : number(table.stride), last, bytes, slot_count_++,
      byte_lookup(size)};
  calls_.push_back({nullptr, 1, 1, {index, step.results[0]}, lookup});
}

}  // namespace foveal::cpu
