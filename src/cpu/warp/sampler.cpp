#include "cpu/warp/sampler.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/arithmetic.hpp"
#include "cpu/bands.hpp"

namespace foveal::cpu::warp {
namespace {

/// The odd cache line keeps arrays out of each other's cache sets.
constexpr std::int64_t kChunkPitch = 8L * kRun + 64;
constexpr std::int64_t kWordPitch = kRun + 16;

/// Copies kBytes from kRows rows for each pixel.
template <std::size_t kBytes, int kRows>
void copy_chunks(const std::uint8_t* from, std::int64_t pitch, const Spots& spots,
                 std::uint8_t* to) {
  const std::size_t end = spots.end;
#pragma GCC unroll 4
  for (std::size_t i = spots.first; i < end; ++i) {
    const std::uint8_t* tap = from + spots.offsets[i];
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row)
      std::memcpy(to + row * kChunkPitch + i * kBytes, tap + row * pitch, kBytes);
  }
}

template <std::size_t kBytes>
void pick_pixels(const std::uint8_t* from, const Spots& spots, const std::uint8_t* strays,
                 std::uint8_t* to) {
  if (from != nullptr) {
    // One wider move is faster than two; the next pixel overwrites the excess.
    const std::size_t last = spots.end - 1;
#pragma GCC unroll 8
    for (std::size_t i = spots.first; i < last; ++i)
      std::memcpy(to + i * kBytes, from + spots.offsets[i], std::bit_ceil(kBytes));
    std::memcpy(to + last * kBytes, from + spots.offsets[last], kBytes);
  }
  for (int k = 0; k < spots.stray_count; ++k)
    std::memcpy(to + spots.strays[k] * kBytes, strays + k * kBytes, kBytes);
}

/// Fills the pixels outside [spots.first, spots.end).
void fill_ends(const std::uint8_t* pixel, std::int64_t bytes, const Spots& spots, int count,
               std::uint8_t* row) {
  for (const auto& [first, end] : {std::pair{0, spots.first}, {spots.end, count}}) {
    if (first != end)
      repeat_pixel(pixel, row + first * bytes, end - first, static_cast<int>(bytes));
  }
}

}  // namespace

RunSampler::RunSampler(const SourcePlan& plan, bool planar)
    : plan_(plan),
      type_(plan.kernel.samples.front().type),
      size_(size_of(type_)),
      taps_(plan.how.taps),
      routines_(run_routines(type_ == DType::float16 ? DType::float32 : type_, taps_)),
      blends_pixels_(!planar && routines_.blend_pixels != nullptr && type_ != DType::float16 &&
                     plan.pixel_bytes >= 3 * size_),
      chunk_bytes_(taps_ == 1 ? static_cast<int>(std::bit_ceil<unsigned>(plan.pixel_bytes))
                   : taps_ * plan.pixel_bytes <= 4 ? 4
                                                   : 8),
      chunks_(static_cast<int>(divide_up(1L * taps_ * plan.pixel_bytes, chunk_bytes_))),
      chunk_words_(chunk_bytes_ / (type_ == DType::float16 ? 2 : 4)),
      split_(nullptr) {
  if (taps_ == 1) return;
  if (blends_pixels_) {
    copied_ = Workspace(1L * kRun * plan.pixel_bytes);
    return;
  }
  split_ = splitter(4, chunk_words_, false);
  // Vectors read the lanes past a run, and a stray subnormal there would be slow.
  const auto cleared = [](std::int64_t bytes) {
    Workspace memory(bytes);
    std::memset(memory.data(), 0, bytes);
    return memory;
  };
  copied_ = cleared(kChunkPitch * chunks_ * taps_);
  words_ = cleared(4 * kWordPitch * chunk_words_ * chunks_ * taps_);
  if (type_ == DType::float16) floats_ = cleared(16 * kWordPitch);

  const int channels = plan.kernel.samples.front().channels;
  channels_.resize(channels);
  for (int c = 0; c < channels; ++c) {
    for (int column = 0; column < taps_; ++column) {
      const int byte = (column * channels + c) * (type_ == DType::float16 ? 4 : size_);
      channels_[c].bytes[column] = byte % 4;
      for (int row = 0; row < taps_; ++row)
        channels_[c].words[row][column] = words_of(row, byte / 4);
    }
  }
}

int RunSampler::run_bytes() const {
  return blends_pixels_ ? (taps_ - 4 / size_) * plan_.pixel_bytes + 16 : chunks_ * chunk_bytes_;
}

std::uint8_t* RunSampler::chunks_of(int chunk, int row) const {
  return copied_.data() + (chunk * taps_ + row) * kChunkPitch;
}

std::uint32_t* RunSampler::words_of(int row, int word) const {
  if (chunk_words_ == 1) return reinterpret_cast<std::uint32_t*>(chunks_of(word, row));
  return words_.data<std::uint32_t>() + (word * taps_ + row) * kWordPitch;
}

void RunSampler::pick(const Window& window, const Spots& spots, const std::uint8_t* strays,
                      int count, std::uint8_t* pixels) const {
  fill_ends(plan_.constant.data(), plan_.pixel_bytes, spots, count, pixels);
  if (spots.first == spots.end) return;
  with_pixel_bytes(plan_.pixel_bytes, [&]<std::size_t kBytes>() {
    pick_pixels<kBytes>(window.first, spots, strays, pixels);
  });
}

void RunSampler::copy_taps(const Window& window, const Spots& spots,
                           const std::uint8_t* strays) const {
  const auto copy = chunk_bytes_ == 4 ? (taps_ == 2 ? copy_chunks<4, 2> : copy_chunks<4, 4>)
                                      : (taps_ == 2 ? copy_chunks<8, 2> : copy_chunks<8, 4>);
  const std::int64_t row_bytes = 1L * taps_ * plan_.pixel_bytes;
  for (int chunk = 0; chunk < chunks_; ++chunk) {
    const int skipped = chunk * chunk_bytes_;
    if (window.first) copy(window.first + skipped, window.pitch, spots, chunks_of(chunk, 0));
    for (int row = 0; row < taps_; ++row) {
      std::uint8_t* to = chunks_of(chunk, row);
      for (int k = 0; k < spots.stray_count; ++k) {
        const std::uint8_t* from = strays + (k * taps_ + row) * row_bytes + skipped;
        chunk_bytes_ == 4 ? std::memcpy(to + 4L * spots.strays[k], from, 4)
                          : std::memcpy(to + 8L * spots.strays[k], from, 8);
      }
    }
  }
}

/// Chunks of two words go straight to their arrays.
void RunSampler::fetch_words(const Window& window, const Spots& spots,
                             const std::uint8_t* strays) const {
  const std::int64_t row_bytes = 1L * taps_ * plan_.pixel_bytes;
  for (int word = 0; word < 2 * chunks_; word += 2) {
    for (int row = 0; row < taps_; row += 2) {
      const std::array to{words_of(row, word), words_of(row, word + 1), words_of(row + 1, word),
                          words_of(row + 1, word + 1)};
      if (window.first)
        routines_.fetch_pairs(window.first + 1L * row * window.pitch + 4L * word, window.pitch,
                              spots, to.data());
      for (int k = 0; k < spots.stray_count; ++k) {
        const std::uint8_t* from = strays + (k * taps_ + row) * row_bytes + 4L * word;
        for (std::int64_t i = 0; i < 4; ++i)
          std::memcpy(to[i] + spots.strays[k], from + i / 2 * row_bytes + i % 2 * 4, 4);
      }
    }
  }
}

void RunSampler::widen_halves(const Spots& spots) const {
  const int first = spots.first & -16;
  const auto count = static_cast<int>(round_up(spots.end, 16)) - first;
  for (int chunk = 0; chunk < chunks_; ++chunk) {
    for (int row = 0; row < taps_; ++row) {
      const void* from = chunks_of(chunk, row) + 1L * first * chunk_bytes_;
      void* floats = floats_.data();
      widener(type_, DType::float32)(
          &from, &floats, static_cast<int>(round_up(1L * count * chunk_words_, kStageBlock)));
      std::array<void*, 4> to;
      for (int i = 0; i < chunk_words_; ++i)
        to[i] = words_of(row, chunk * chunk_words_ + i) + first;
      split_(floats, to.data(), count);
    }
  }
}

void RunSampler::blend(const Window& window, const Spots& spots, const std::uint8_t* strays,
                       int count, std::span<std::uint8_t* const> planes) const {
  if (spots.first < spots.end && chunk_bytes_ == 8 && type_ != DType::float16) {
    fetch_words(window, spots, strays);
  } else if (spots.first < spots.end) {
    copy_taps(window, spots, strays);
    if (type_ == DType::float16) widen_halves(spots);
  }
  for (std::size_t c = 0; c < planes.size(); ++c) {
    void* plane = planes[c];
    if (type_ == DType::float16) {
      const void* floats = floats_.data();
      routines_.blend(channels_[c], spots, floats_.data());
      narrower(DType::float32, type_)(&floats, &plane,
                                      static_cast<int>(round_up(spots.end, kStageBlock)));
    } else {
      routines_.blend(channels_[c], spots, plane);
    }
    fill_ends(&plan_.constant[c * size_], size_, spots, count, planes[c]);
  }
}

void RunSampler::blend_pixels(const Window& window, const Spots& spots, const std::uint8_t* strays,
                              int count, std::uint8_t* pixels) const {
  const std::int64_t bytes = plan_.pixel_bytes;
  const int channels = plan_.pixel_bytes / size_;
  std::uint8_t* const made = copied_.data();
  fill_ends(plan_.constant.data(), bytes, spots, count, pixels);
  if (window.first != nullptr && spots.first < spots.end) {
    const int first = spots.first & -4;
    routines_.blend_pixels({window.first, window.pitch, channels, &spots.offsets[first],
                            &spots.across[first], &spots.down[first], spots.end - first},
                           made + first * bytes);
    std::memcpy(pixels + spots.first * bytes, made + spots.first * bytes,
                (spots.end - spots.first) * bytes);
  }
  if (spots.stray_count == 0) return;
  std::array<std::int32_t, kRun + 4> offsets;
  std::array<std::array<float, kRun + 4>, 2> fractions;
  for (int k = 0; k < spots.stray_count + 4; ++k) {
    const int own = std::min(k, spots.stray_count - 1);
    offsets[k] = own * taps_ * taps_ * plan_.pixel_bytes;
    fractions[0][k] = spots.across[spots.strays[own]];
    fractions[1][k] = spots.down[spots.strays[own]];
  }
  routines_.blend_pixels({strays, taps_ * bytes, channels, offsets.data(), fractions[0].data(),
                          fractions[1].data(), spots.stray_count},
                         made);
  with_pixel_bytes(
      bytes, [&]<std::size_t kBytes>() { pick_pixels<kBytes>(nullptr, spots, made, pixels); });
}

}  // namespace foveal::cpu::warp
