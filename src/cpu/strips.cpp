#include "cpu/strips.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "core/arithmetic.hpp"
#include "cpu/lookups.hpp"
#include "cpu/mosaic_reads.hpp"
#include "cpu/pixels.hpp"

namespace foveal::cpu {
namespace {

/// After the slots, for pixels on their way to a Streamer.
constexpr int kJoinedStrips = 4;
/// In shorter runs, a strip more costs more than aligned stores save.
constexpr std::int64_t kAlignedRun = 8192;
constexpr std::int64_t kAlignedStreamedRun = 1024;
/// Setting up shorter strips costs more than their overlap with memory saves.
constexpr int kLeastStreamedStrip = 128;
/// For a stage that needs no strips.
constexpr int kLongestPass = 1 << 20;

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

void scatter(int size, int channels, const Arrays& planes, std::uint8_t* row, std::int64_t step,
             int count) {
  with_format(size, channels, [=]<int kSize, int kChannels>() {
    for (std::ptrdiff_t x = 0; x < count; ++x) {
      for (std::ptrdiff_t c = 0; c < kChannels; ++c) {
        std::memcpy(row + x * step + c * kSize, static_cast<std::uint8_t*>(planes[c]) + x * kSize,
                    kSize);
      }
    }
  });
}

/// Whole blocks can be read and written where they lie. What is left goes through strips, with one
/// more block so that it fills a vector.
std::int64_t whole_blocks(std::int64_t count) {
  return count % kStageBlock == 0 ? count : (count / kStageBlock - 1) * kStageBlock;
}

/// `count` cleared elements at `next`, which moves past them.
template <class T>
std::span<T> carve(std::uint8_t*& next, std::size_t count) {
  auto* first = reinterpret_cast<T*>(std::exchange(next, next + count * sizeof(T)));
  std::uninitialized_value_construct_n(first, count);
  return {first, count};
}

}  // namespace

Strips::Strips(const Chain& chain, bool streamed)
    : chain_(chain),
      strip_(streamed ? std::min(chain.strip_,
                                 std::max(streamed_run(chain.widest_pixel_), kLeastStreamedStrip))
                      : chain.strip_),
      memory_(static_cast<std::int64_t>(
          (chain.slot_count_ + kJoinedStrips) * (kStripBytes + 2 * sizeof(void*)) +
          (chain.loads_.size() + chain.stores_.size()) * (sizeof(Cursor) + sizeof(void*)))),
      streamers_(streamed ? chain.stores_.size() : 0) {
  std::uint8_t* next = own(chain.slot_count_ + kJoinedStrips);
  inputs = carve<Cursor>(next, chain.loads_.size());
  outputs = carve<Cursor>(next, chain.stores_.size());
  arrays_ = carve<void*>(next, chain.slot_count_);
  packed_from_ = carve<const std::uint8_t*>(next, chain.slot_count_);
  filled_from_ = carve<const std::uint8_t*>(next, inputs.size());
  for (int slot = 0; slot < chain.slot_count_; ++slot) arrays_[slot] = own(slot);
  for (const Chain::Fixed& fixed : chain.uniforms_) arrays_[fixed.slot] = fixed.strip;
}

std::uint8_t* Strips::own(int slot) const { return memory_.data() + slot * kStripBytes; }

[[gnu::always_inline]] inline void Strips::split(const Chain::Transfer& load, const Cursor& cursor,
                                                 std::int64_t x, int count) {
  const std::int64_t first = x + cursor.phase;
  const int skipped = static_cast<int>(first & load.shift);
  Arrays planes;
  for (int c = 0; c < load.channels; ++c) {
    void*& array = arrays_[load.slots[c]];
    planes[c] = load.splits_in_place() ? array : own(load.slots[c]);
    array = static_cast<std::uint8_t*>(planes[c]) + 1L * skipped * load.size;
  }
  load.split(cursor.row + (first >> load.shift) * cursor.step, planes.data(),
             (count + skipped + load.shift) >> load.shift);
}

[[gnu::always_inline]] inline void Strips::store(std::size_t output, std::int64_t x, int count) {
  const Chain::Transfer& store = chain_.stores_[output];
  const Cursor& cursor = outputs[output];
  std::uint8_t* target = cursor.row + x * cursor.step;
  if (store.direct && arrays_[store.slots[0]] == target) return;
  const Arrays planes{arrays_[store.slots[0]], arrays_[store.slots[1]], arrays_[store.slots[2]],
                      arrays_[store.slots[3]]};
  if (cursor.step != store.pixel_bytes()) {
    scatter(store.size, store.channels, planes, target, cursor.step, count);
  } else if (streamers_.empty()) {
    store.join(planes.data(), target, count);
  } else if ((reinterpret_cast<std::uintptr_t>(target) | count) % kStageBlock == 0) {
    store.stream(planes.data(), target, count);
  } else {
    void* pixels = store.channels == 1 ? planes[0] : own(chain_.slot_count_);
    if (store.channels != 1) store.join(planes.data(), pixels, count);
    streamers_[output].copy(target, pixels, count * cursor.step);
  }
}

[[gnu::always_inline]] inline void Strips::run_strip(std::int64_t x, int count) {
  const Chain& chain = chain_;
  void** const arrays = arrays_.data();
  const bool whole = count % kStageBlock == 0;
  const Cursor* cursor = outputs.data();
  for (const Chain::Transfer& store : chain.stores_) {
    if (store.direct) {
      const bool in_place = whole && cursor->step == store.size && streamers_.empty();
      arrays[store.slots[0]] = in_place ? cursor->row + x * store.size : own(store.slots[0]);
    }
    ++cursor;
  }
  // A caller may hand in a still input as packed pixels, which fill only `count`.
  bool fills = true;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Chain::Transfer& load = chain.loads_[i];
    const Cursor& from = inputs[i];
    if (!load.used) continue;
    if (from.step != load.pixel_bytes() || from.mosaic.phase != 0) {
      if (!fetch(i, x, count)) continue;
    } else if (whole && load.direct) {
      arrays[load.slots[0]] = from.row + x * load.size;
    } else {
      split(load, from, x, count);
    }
    // In a list, the next image may step differently and overwrite the strips.
    if (from.step != 0) filled_from_[i] = nullptr;
    if (!load.still) continue;
    lasting_filled_ = false;
    fills = fills && from.step == 0;
  }
  for (const Chain::Fixed& fixed : chain.periodic_)
    arrays[fixed.slot] = fixed.strip + fixed.size * (x % fixed.uniform.period);
  for (const auto& [slot, channel, size] : chain.samples_)
    arrays[slot] = const_cast<std::uint8_t*>(samples[channel]) + x * size;
  const int rounded = (count + kStageBlock - 1) & -kStageBlock;
  for (const Chain::Call& call : chain.calls_) {
    if (!call.stage) {
      look_up(call, count);
      continue;
    }
    if (call.lasting && lasting_filled_) continue;
    std::array<void*, kMaxFormulaValues> given;
    for (int i = 0; i < call.inputs + call.results; ++i) given[i] = arrays[call.slots[i]];
    call.stage(given.data(), given.data() + call.inputs,
               call.lasting && fills ? chain.strip_ : rounded);
  }
  lasting_filled_ = fills;
  for (std::size_t i = 0; i < outputs.size(); ++i) store(i, x, count);
}

std::int64_t Strips::run_one_pass(std::int64_t x, std::int64_t count) {
  const Chain::Call& call = chain_.calls_.back();
  const Chain::Transfer& store = chain_.stores_[0];
  const bool streams = !streamers_.empty();
  const bool copies = streams && call.streaming == nullptr;
  std::uint8_t* target = outputs[0].row + x * outputs[0].step;
  if (outputs[0].step != store.size ||
      (streams && reinterpret_cast<std::uintptr_t>(target) % kStageBlock != 0))
    return 0;
  // A last block may overlap the one before, unless that overwrites what it reads.
  bool overlaps = !streams;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Chain::Transfer& load = chain_.loads_[i];
    if (load.still || inputs[i].step != load.size || inputs[i].mosaic.phase != 0) return 0;
    overlaps = overlaps && inputs[i].row + x * load.size != target;
  }
  const std::int64_t blocks = overlaps ? count & -kStageBlock : whole_blocks(count);

  // The arrays that lie in an operand move along with it.
  struct Moving {
    int value;
    int size;
  };
  std::array<Moving, kMaxFormulaValues> moving;
  std::array<void*, kMaxFormulaValues> given;
  const int values = call.inputs + call.results;
  int movers = 0;
  for (int i = 0; i < values; ++i) {
    given[i] = arrays_[call.slots[i]];
    const auto follow = [&](const Chain::Transfer& operand, const Cursor& cursor) {
      if (call.slots[i] != operand.slots[0]) return;
      given[i] = cursor.row + x * operand.size;
      moving[movers++] = {i, operand.size};
    };
    if (i >= call.inputs && !copies) follow(store, outputs[0]);
    for (std::size_t k = 0; i < call.inputs - call.numbers && k < inputs.size(); ++k)
      follow(chain_.loads_[k], inputs[k]);
  }
  const int most = copies ? strip_ : movers == values - call.numbers ? kLongestPass : chain_.strip_;
  const Stage stage = streams && !copies ? call.streaming : call.stage;
  const auto advance = [&](std::int64_t length) {
    for (const auto [value, size] : std::span(moving).first(movers))
      given[value] = static_cast<std::uint8_t*>(given[value]) + length * size;
  };
  for (std::int64_t done = 0; done < blocks; done += most) {
    const int length = static_cast<int>(std::min<std::int64_t>(blocks - done, most));
    stage(given.data(), given.data() + call.inputs, length);
    if (copies) store.stream(&arrays_[store.slots[0]], target + done * store.size, length);
    advance(length);
  }
  if (!overlaps || blocks == count) return blocks;
  advance(count - blocks - kStageBlock);
  stage(given.data(), given.data() + call.inputs, kStageBlock);
  return count;
}

std::int64_t Strips::regroup(const Chain::Regrouping& how, std::int64_t x, std::int64_t count) {
  const Chain::Transfer& whole = how.joins ? chain_.stores_[0] : chain_.loads_[0];
  const bool streams = !streamers_.empty();
  bool suits = true;
  const auto start_of = [&](const Cursor& cursor, std::int64_t step, bool is_written) {
    std::uint8_t* start = cursor.row + x * step;
    suits = suits && cursor.step == step && cursor.mosaic.phase == 0 &&
            !(streams && is_written && reinterpret_cast<std::uintptr_t>(start) % kStageBlock != 0);
    return start;
  };
  std::uint8_t* pixels =
      start_of(how.joins ? outputs[0] : inputs[0], whole.pixel_bytes(), how.joins);
  Arrays planes{};
  for (int c = 0; c < whole.channels; ++c)
    planes[c] = start_of((how.joins ? inputs : outputs)[how.planes[c]], whole.size, !how.joins);
  if (!suits) return 0;
  const auto length = static_cast<int>(streams ? count & -kStageBlock : count);
  if (how.joins) {
    (streams ? whole.stream : whole.join)(planes.data(), pixels, length);
  } else {
    (streams ? streaming_splitter(whole.size, whole.channels) : whole.split)(pixels, planes.data(),
                                                                             length);
  }
  return length;
}

void Strips::run(std::int64_t x, std::int64_t count) {
  std::int64_t head = 0;
  if (count >= (streamers_.empty() ? kAlignedRun : kAlignedStreamedRun))
    head = pixels_to_line(outputs[0].row + x * outputs[0].step, outputs[0].step);
  const bool in_blocks = chain_.works_in_place_ || !streamers_.empty();
  bool regroups = true;
  for (bool one_pass = chain_.one_pass_; count > 0;) {
    if (chain_.regrouping_ && regroups && head == 0 && count >= kStageBlock) {
      const std::int64_t done =
          regroup(*chain_.regrouping_, x, std::min<std::int64_t>(count, kLongestPass));
      regroups = done != 0;
      x += done;
      count -= done;
      continue;
    }
    if (one_pass && head == 0 && count >= kStageBlock &&
        (chain_.calls_.size() == 1 || lasting_filled_)) {
      one_pass = false;
      const std::int64_t done = run_one_pass(x, count);
      x += done;
      count -= done;
      continue;
    }
    std::int64_t length =
        head != 0 ? std::exchange(head, 0) : std::min<std::int64_t>(count, strip_);
    if (count < strip_ + kStageBlock && count % kStageBlock != 0 && in_blocks &&
        count > 2L * kStageBlock)
      length = std::min(length, whole_blocks(count));
    run_strip(x, static_cast<int>(length));
    x += length;
    count -= length;
  }
}

void Strips::step_by_elements() {
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].step = chain_.loads_[i].size;
  outputs[0].step = chain_.stores_[0].size;
}

void Strips::pack_table(const Chain::Lookup& lookup, const std::uint8_t* table) {
  const auto offset_of = [stride = lookup.stride, last = lookup.last](std::int64_t i) {
    return std::min<std::int64_t>(i, last) * stride;
  };
  std::uint8_t* to = own(lookup.packed);
  with_format(lookup.size, 1, [&]<int kSize, int kChannels>() {
    if (lookup.stage == nullptr) return gather<kSize, 1>(table, offset_of, {to}, kByteValues);
    const Arrays planes{to, to + kByteValues, to + 2L * kByteValues, to + 3L * kByteValues};
    if (lookup.stride != kSize || lookup.last < kByteValues - 1)
      return gather<1, kSize>(table, offset_of, planes, kByteValues);
    splitter(1, kSize, false)(table, planes.data(), kByteValues);
  });
}

void Strips::look_up(const Chain::Call& call, int count) {
  const Chain::Lookup& lookup = call.lookup;
  const std::uint8_t* table =
      lookup.input < 0 ? chain_.tables_[~lookup.input].data() : inputs[lookup.input].row;
  const auto* indices = static_cast<const std::uint8_t*>(arrays_[call.slots[0]]);
  const Arrays entries{arrays_[call.slots[1]]};
  if (lookup.bytes && std::exchange(packed_from_[lookup.packed], table) != table)
    pack_table(lookup, table);
  if (lookup.bytes && lookup.stage != nullptr) {
    return lookup.stage(std::array<const void*, 2>{own(lookup.packed), indices}.data(),
                        entries.data(), static_cast<int>(round_up(count, kStageBlock)));
  }
  with_format(lookup.size, 1, [&]<int kSize, int kChannels>() {
    if (lookup.bytes) {
      const auto offset_of = [=](auto i) { return indices[i] * kSize; };
      return gather<kSize, 1>(own(lookup.packed), offset_of, entries, count);
    }
    const auto offset_of = [=, last = lookup.last, stride = 1L * lookup.stride](auto i) {
      int index = 0;
      std::memcpy(&index, indices + 4 * i, 4);
      return std::clamp(index, 0, last) * stride;
    };
    gather<kSize, 1>(table, offset_of, entries, count);
  });
}

bool Strips::fetch(std::size_t input, std::int64_t x, int count) {
  const Chain::Transfer& load = chain_.loads_[input];
  const Cursor& cursor = inputs[input];
  const std::int64_t first = x + cursor.phase;
  Arrays planes{};
  for (int c = 0; c < load.channels; ++c) planes[c] = arrays_[load.slots[c]] = own(load.slots[c]);
  if (cursor.mosaic.phase != 0) {
    read_mosaic_run(cursor, x, count, load.channels, planes);
    return true;
  }
  if (cursor.step == -load.pixel_bytes() && load.shift == 0) {
    load.split(cursor.row + (x + count - 1) * cursor.step, planes.data(), count);
    const Reverse reverse = reverser(load.size);
    for (int c = 0; c < load.channels; ++c) reverse(planes[c], count);
    return true;
  }
  if (cursor.step == 2 * load.pixel_bytes() && load.shift == 0) {
    split_every_other(load.split, load.size, load.channels, cursor.row + first * cursor.step,
                      planes, count);
    return true;
  }
  if (cursor.step == 2L * load.size && load.channels == 1) {
    // Interleaved chroma. The other samples go to a strip that is free until the stores.
    const int skipped = static_cast<int>(first & 1);
    const int samples = (count + skipped + 1) / 2;
    const std::uint8_t* from = cursor.row + (first >> 1) * cursor.step;
    splitter(load.size, 2, true)(from, Arrays{planes[0], own(chain_.slot_count_)}.data(),
                                 samples - 1);
    // The last sample may have no other after it.
    auto* last = static_cast<std::uint8_t*>(planes[0]) + 2L * (samples - 1) * load.size;
    repeat_pixel(from + (samples - 1) * cursor.step, last, 2, load.size);
    arrays_[load.slots[0]] = static_cast<std::uint8_t*>(planes[0]) + 1L * skipped * load.size;
    return true;
  }
  if (cursor.step == 0) {
    // One pixel serves the row, and often the next rows too.
    if (std::exchange(filled_from_[input], cursor.row) == cursor.row) return false;
    for (int c = 0; c < load.channels; ++c)
      repeat_pixel(cursor.row + 1L * c * load.size, own(load.slots[c]), chain_.strip_, load.size);
    return true;
  }
  with_format(load.size, load.channels, [&]<int kSize, int kChannels>() {
    const auto offset_of = [first, step = cursor.step, shift = load.shift](std::int64_t i) {
      return ((first + i) >> shift) * step;
    };
    gather<kSize, kChannels>(cursor.row, offset_of, planes, count);
  });
  return true;
}

}  // namespace foveal::cpu
