#include "cpu/strips.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <new>
#include <optional>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/value_range.hpp"
#include "cpu/mosaic_reads.hpp"
#include "cpu/stage.hpp"
#include "plan/graph.hpp"

namespace foveal::cpu {
namespace {

/// What a strip holds of its chain's widest elements.
constexpr int kStripRoom = 2048;
/// Longer strips of colour crowd the first cache, if two threads share it.
constexpr int kLongestStrip = 1024;
/// With room for a phase, and so that strips do not share their cache sets.
constexpr std::ptrdiff_t kStripBytes = kStripRoom + 64;
/// After the slots, for pixels on their way to a Streamer.
constexpr int kJoinedStrips = 4;
constexpr std::align_val_t kAlignment{64};

using Arrays = std::array<void*, 4>;

/// Fetches pixels one by one, from the byte offsets that `offset_of` gives.
template <int kSize, int kChannels, class Offset>
void gather(const std::uint8_t* row, Offset offset_of, const Arrays& planes, int count) {
  const Arrays to = planes;
  for (std::ptrdiff_t x = 0; x < count; ++x) {
    const std::uint8_t* pixel = row + offset_of(x);
#pragma GCC unroll 4
    for (std::ptrdiff_t c = 0; c < kChannels; ++c) {
      std::memcpy(static_cast<std::uint8_t*>(to[c]) + x * kSize, pixel + c * kSize, kSize);
    }
  }
}

template <int kSize, int kChannels>
void scatter(const Arrays& planes, std::uint8_t* row, std::int64_t step, int count) {
  const Arrays from = planes;
  for (std::ptrdiff_t x = 0; x < count; ++x) {
    for (std::ptrdiff_t c = 0; c < kChannels; ++c) {
      std::memcpy(row + x * step + c * kSize, static_cast<std::uint8_t*>(from[c]) + x * kSize,
                  kSize);
    }
  }
}

/// Splitting all the pixels and dropping half is quicker than fetching them one by one.
void split_every_other(Split split, int size, int channels, const std::uint8_t* pixels,
                       const Arrays& planes, int count) {
  alignas(64) std::array<std::array<std::uint8_t, 2 * kStripBytes>, 5> all;
  split(pixels, Arrays{all[0].data(), all[1].data(), all[2].data(), all[3].data()}.data(),
        2 * count - 1);
  const Split halve = splitter(size, 2, false);
  for (int c = 0; c < channels; ++c)
    halve(all[c].data(), Arrays{planes[c], all[4].data()}.data(), count);
}

/// Calls `use<size, channels>()`.
template <class Use>
void with_format(int size, int channels, Use use) {
  const auto with_size = [&]<int kSize>() {
    if (channels == 1) return use.template operator()<kSize, 1>();
    if (channels == 2) return use.template operator()<kSize, 2>();
    if (channels == 3) return use.template operator()<kSize, 3>();
    return use.template operator()<kSize, 4>();
  };
  if (size == 1) return with_size.template operator()<1>();
  if (size == 2) return with_size.template operator()<2>();
  return with_size.template operator()<4>();
}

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

}  // namespace

Workspace::Workspace(std::int64_t bytes)
    : memory_(::operator new(bytes + 4L * kStageBlock, kAlignment)) {}

void Workspace::Free::operator()(void* memory) const { ::operator delete(memory, kAlignment); }

void Memory::seek(std::span<const Operand> operands, std::int64_t n, std::int64_t y,
                  Cursor* cursors) const {
  for (const Operand& operand : operands) {
    const Place& place = item(operand.places, n);
    const Address& address = addresses[plan.buffers[operand.buffer].address(n)];
    std::uint8_t* first = static_cast<std::uint8_t*>(address.handle) + address.offset +
                          place.offset + n * place.batch;
    *cursors++ = operand.mosaic
                     ? mosaic_row(first, place, y)
                     : Cursor{first + ((y + place.phase_y) >> operand.shift_y) * place.row,
                              place.step, place.phase_x};
  }
}

// Slots are strips. The first ones are the program's values; conversions add more.
Chain::Chain(const Program& program, std::span<const Operand> outputs,
             std::span<const Uniform> uniforms)
    : slot_count_(static_cast<int>(program.values.size())), strip_(kLongestStrip) {
  const int unused = slot_count_++;
  for (const Operand& input : program.inputs) {
    const int size = size_of(input.type);
    make_room(size);
    loads_.push_back({size,
                      input.channels,
                      input.shift_x,
                      {unused, unused, unused, unused},
                      splitter(size, input.channels, input.shift_x != 0),
                      nullptr,
                      false});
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
  for (const Step& step : program.steps) {
    step.formula ? add_step(program, step, uniforms) : add_lookup(program, step, uniforms);
  }

  const std::vector<bool> lasting = find_lasting();
  auto result = program.results.begin();
  for (const Operand& output : outputs) {
    const int size = size_of(output.type);
    make_room(size);
    const Value& value = program.values[*result];
    const bool is_split = value.kind == Value::Kind::load && loads_[value.index].splits_in_place();
    const bool direct = output.channels == 1 && !lasting[*result] &&
                        (value.kind == Value::Kind::computed || is_split) &&
                        std::count(program.results.begin(), program.results.end(), *result) == 1;
    Transfer store{size, output.channels, 0, {}, nullptr, joiner(size, output.channels), direct};
    std::copy_n(result, output.channels, store.slots.begin());
    result += output.channels;
    stores_.push_back(store);
  }
  // A number that is only read in a narrower type needs no strip of its own.
  std::erase_if(uniforms_, [&](const Fixed& fixed) {
    const auto reads = [&](const Call& call) {
      return std::count(call.slots.begin(), call.slots.begin() + call.inputs, fixed.slot) != 0;
    };
    return std::ranges::none_of(calls_, reads) &&
           std::ranges::count(program.results, fixed.slot) == 0;
  });
  for (const Value& value : program.values) {
    if (value.kind != Value::Kind::uniform) make_room(size_of(value.type));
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
  make_room(4);
  calls_.push_back({stage, 1, 1, {from, to}});
  return to;
}

void Chain::add_step(const Program& program, const Step& step, std::span<const Uniform> uniforms) {
  const Formula& formula = *step.formula;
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
  Stage stage = formula.narrow_stage(narrow);
  if (!stage || !all_fit(narrow_inputs, narrow)) {
    narrow_results = narrow == DType::uint8;
    narrow = DType::uint8;
    bool byte_pixels = all_fit(formula.pixel_inputs, narrow);
    if (!formula.stage(byte_pixels, narrow_results)) byte_pixels = narrow_results = false;
    narrow_inputs = byte_pixels ? formula.pixel_inputs : 0;
    stage = formula.stage(byte_pixels, narrow_results);
  }

  Call call{stage, 0, 0, {}};
  for (int slot : step.inputs) {
    const Value& value = program.values[slot];
    const DType wide = formula.inputs[call.inputs];
    if (call.inputs >= narrow_inputs) {
      if (call.inputs < formula.pixel_inputs || !formula.numbers_only) make_room(4);
      if (value.type != wide) slot = add_conversion(widener(value.type, wide), slot, slot_count_++);
    } else if (value.kind == Value::Kind::uniform) {
      slot = slot_count_++;
      uniforms_.push_back({slot,
                           narrowed(uniforms[value.index], value.type, narrow).value_or(Uniform{}),
                           size_of(narrow)});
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
      add_conversion(narrower(formula.results[k], program.values[result].type), slot, result);
    }
  }
}

void Chain::add_lookup(const Program& program, const Step& step,
                       std::span<const Uniform> uniforms) {
  const Table& table = step.table;
  const auto number = [&](int uniform) { return static_cast<int>(uniforms[uniform].bits[0]); };
  int index = step.inputs[0];
  const DType type = program.values[index].type;
  const bool bytes = type == DType::uint8 && table.last < 0;
  if (!bytes) make_room(4);
  if (!bytes && type != DType::int32)
    index = add_conversion(widener(type, DType::int32), index, slot_count_++);
  const Lookup lookup{table.input,
                      loads_[table.input].size,
                      number(table.stride),
                      table.last < 0 ? 65535 : number(table.last),
                      bytes,
                      slot_count_++};
  calls_.push_back({nullptr, 1, 1, {index, step.results[0]}, lookup});
}

Strips::Strips(const Chain& chain, bool streamed)
    : inputs(chain.loads_.size()),
      outputs(chain.stores_.size()),
      chain_(chain),
      memory_((chain.slot_count_ + kJoinedStrips) * kStripBytes),
      arrays_(chain.slot_count_),
      packed_from_(chain.slot_count_),
      filled_from_(chain.loads_.size()),
      streamers_(streamed ? outputs.size() : 0) {
  for (int slot = 0; slot < chain.slot_count_; ++slot) arrays_[slot] = own(slot);
  for (const auto& [slot, uniform, size] : chain.uniforms_) {
    // A whole number of periods, at any size.
    std::array<std::uint8_t, 48> pattern{};
    for (int i = 0; i * size < std::ssize(pattern); ++i)
      std::memcpy(pattern.data() + 1L * i * size, &uniform.bits[i % uniform.period], size);
    for (std::size_t at = 0; at + sizeof(pattern) <= kStripBytes; at += sizeof(pattern)) {
      std::memcpy(own(slot) + at, pattern.data(), sizeof(pattern));
    }
  }
}

std::uint8_t* Strips::own(int slot) const { return memory_.data() + slot * kStripBytes; }

void Strips::run(std::int64_t x, std::int64_t count) {
  // Whole blocks can be read and written where they lie; what is left goes through strips, with one
  // more block so that it fills a vector.
  while (count > 0) {
    const std::int64_t blocks =
        count % kStageBlock == 0 ? count
                                 : std::max<std::int64_t>(count / kStageBlock - 1, 0) * kStageBlock;
    const int length =
        static_cast<int>(blocks == 0 ? count : std::min<std::int64_t>(blocks, chain_.strip_));
    run_strip(x, length);
    x += length;
    count -= length;
  }
}

void Strips::run_strip(std::int64_t x, int count) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Chain::Transfer& store = chain_.stores_[i];
    if (!store.direct) continue;
    const bool in_place =
        streamers_.empty() && outputs[i].step == store.size && count % kStageBlock == 0;
    arrays_[store.slots[0]] = in_place ? outputs[i].row + x * store.size : own(store.slots[0]);
  }
  // A caller may hand in a still input as packed pixels, which fill only `count`.
  bool fills = true;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Chain::Transfer& input = chain_.loads_[i];
    if (!input.used || !load(input, inputs[i], x, count) || !input.still) continue;
    lasting_filled_ = false;
    fills = fills && inputs[i].step == 0;
  }
  for (const auto& [slot, uniform, size] : chain_.uniforms_) {
    if (uniform.period != 1) arrays_[slot] = own(slot) + size * (x % uniform.period);
  }
  for (const auto& [slot, channel, size] : chain_.samples_) {
    arrays_[slot] = const_cast<std::uint8_t*>(samples[channel]) + x * size;
  }
  for (const Chain::Call& call : chain_.calls_) {
    if (!call.stage) {
      look_up(call, count);
      continue;
    }
    if (call.lasting && lasting_filled_) continue;
    std::array<void*, kMaxFormulaValues> arrays;
    for (int i = 0; i < call.inputs + call.results; ++i) arrays[i] = arrays_[call.slots[i]];
    call.stage(
        arrays.data(), arrays.data() + call.inputs,
        call.lasting && fills ? chain_.strip_ : static_cast<int>(round_up(count, kStageBlock)));
  }
  lasting_filled_ = fills;
  for (std::size_t i = 0; i < outputs.size(); ++i) store(i, x, count);
}

void Strips::look_up(const Chain::Call& call, int count) {
  const Chain::Lookup& lookup = call.lookup;
  const std::uint8_t* table = inputs[lookup.input].row;
  const std::int64_t stride = lookup.stride;
  const void* indices = arrays_[call.slots[0]];
  const Arrays entries{arrays_[call.slots[1]]};
  if (lookup.bytes && lookup.size == 1) {
    static const Stage stage = FOVEAL_DISPATCH(look_up_bytes);
    if (std::exchange(packed_from_[lookup.packed], table) != table)
      gather<1, 1>(
          table, [=](auto i) { return i * stride; }, {own(lookup.packed)}, 256);
    stage(std::array<const void*, 2>{own(lookup.packed), indices}.data(), entries.data(),
          static_cast<int>(round_up(count, kStageBlock)));
    return;
  }
  with_format(lookup.size, 1, [&]<int kSize, int kChannels>() {
    if (lookup.bytes) {
      const auto offset_of = [=](auto i) {
        return static_cast<const std::uint8_t*>(indices)[i] * stride;
      };
      gather<kSize, 1>(table, offset_of, entries, count);
    } else {
      const auto offset_of = [=, last = lookup.last](auto i) {
        int index = 0;
        std::memcpy(&index, static_cast<const std::uint8_t*>(indices) + 4 * i, 4);
        return std::clamp(index, 0, last) * stride;
      };
      gather<kSize, 1>(table, offset_of, entries, count);
    }
  });
}

bool Strips::load(const Chain::Transfer& load, const Cursor& cursor, std::int64_t x, int count) {
  const bool dense = cursor.step == 1L * load.size * load.channels;
  if (dense && load.channels == 1 && load.shift == 0 && count % kStageBlock == 0) {
    arrays_[load.slots[0]] = cursor.row + x * load.size;
    return true;
  }
  // In a list, the next image may step differently and overwrite the strips.
  if (cursor.step != 0) filled_from_[&load - chain_.loads_.data()] = nullptr;
  const std::int64_t first = x + cursor.phase;
  const int skipped = dense ? static_cast<int>(first & load.shift) : 0;
  Arrays planes{};
  for (int c = 0; c < load.channels; ++c) {
    void*& array = arrays_[load.slots[c]];
    planes[c] = dense && load.splits_in_place() ? array : own(load.slots[c]);
    array = static_cast<std::uint8_t*>(planes[c]) + 1L * skipped * load.size;
  }
  if (cursor.mosaic.phase != 0) {
    read_mosaic_run(cursor, x, count, load.channels, planes);
    return true;
  }
  if (dense) {
    load.split(cursor.row + (first >> load.shift) * cursor.step, planes.data(),
               (count + skipped + load.shift) >> load.shift);
    return true;
  }
  if (cursor.step == -1L * load.size * load.channels && load.shift == 0) {
    load.split(cursor.row + (x + count - 1) * cursor.step, planes.data(), count);
    const Reverse reverse = reverser(load.size);
    for (int c = 0; c < load.channels; ++c) reverse(planes[c], count);
    return true;
  }
  if (cursor.step == 2L * load.size * load.channels && load.shift == 0) {
    split_every_other(load.split, load.size, load.channels, cursor.row + first * cursor.step,
                      planes, count);
    return true;
  }
  if (cursor.step == 0) {
    // One pixel serves the row, and often the next rows too.
    if (std::exchange(filled_from_[&load - chain_.loads_.data()], cursor.row) == cursor.row)
      return false;
    count = chain_.strip_;
  }
  with_format(load.size, load.channels, [&]<int kSize, int kChannels>() {
    const auto offset_of = [first, step = cursor.step, shift = load.shift](std::int64_t i) {
      return ((first + i) >> shift) * step;
    };
    gather<kSize, kChannels>(cursor.row, offset_of, planes, count);
  });
  return true;
}

void Strips::store(std::size_t output, std::int64_t x, int count) {
  const Chain::Transfer& store = chain_.stores_[output];
  const Cursor& cursor = outputs[output];
  std::uint8_t* target = cursor.row + x * cursor.step;
  Arrays planes{};
  for (int c = 0; c < store.channels; ++c) planes[c] = arrays_[store.slots[c]];
  if (cursor.step != 1L * store.size * store.channels) {
    with_format(store.size, store.channels, [&]<int kSize, int kChannels>() {
      scatter<kSize, kChannels>(planes, target, cursor.step, count);
    });
  } else if (!streamers_.empty()) {
    void* pixels = store.channels == 1 ? planes[0] : own(chain_.slot_count_);
    if (store.channels != 1) store.join(planes.data(), pixels, count);
    streamers_[output].copy(target, pixels, count * cursor.step);
  } else if (store.channels != 1 || planes[0] != target) {
    store.join(planes.data(), target, count);
  }
}

}  // namespace foveal::cpu
