// A counter in memory takes a cycle for each byte. With AVX-512 VBMI2 it is twice as quick to
// sort the bytes into four queues by their top two bits, make each a one-hot word of 64 bits, and
// add those words up bit by bit.
#include "cpu/byte_counts.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/arithmetic.hpp"
#include "cpu/instruction_set.hpp"
#include "cpu/rows.hpp"
#include "cpu/sweep.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace foveal::cpu {
namespace {

/// With fewer pixels, clearing and adding up more than a table for each channel does not pay.
constexpr std::int64_t kFewPixels = 1024;
/// Shorter pieces are not worth queueing.
constexpr int kLeastQueued = 16;
/// Bytes are queued so many at a time, and counted once a queue holds more than kFullQueue.
constexpr int kQueuedAtOnce = 1024;
constexpr int kFullQueue = 2048;
/// A queue is counted in steps, each of which may carry once out of so many binary digits.
constexpr int kDigits = 5;
constexpr int kQueueStep = 8 << kDigits;
constexpr std::ptrdiff_t kQueuePitch = kFullQueue + kQueuedAtOnce + kQueueStep + 64;
static_assert(kQueuePitch / kQueueStep * 8 < 256, "each step adds up to 8 to a counter in a byte");

#ifdef __x86_64__
#define FOVEAL_VBMI2 gnu::target("avx512f,avx512bw,avx512vbmi2,popcnt")

bool has_queues() { return permutes_bytes() && __builtin_cpu_supports("avx512vbmi2"); }

[[FOVEAL_VBMI2, gnu::always_inline]] inline void sort_vector(__m512i values, std::uint64_t kept,
                                                             std::array<std::uint8_t*, 4>& ends) {
  const __m512i tops = _mm512_and_si512(values, _mm512_set1_epi8(-64));
#pragma GCC unroll 4
  for (int k = 0; k < 4; ++k) {
    const std::uint64_t own =
        _mm512_mask_cmpeq_epi8_mask(kept, tops, _mm512_set1_epi8(static_cast<char>(k << 6)));
    // With zeros for the rest, AMD's CPUs would wait for the register's last value.
    _mm512_storeu_si512(ends[k], _mm512_mask_compress_epi8(values, own, values));
    ends[k] += std::popcount(own);
  }
}

[[FOVEAL_VBMI2]] void enqueue(const std::uint8_t* bytes, const std::uint8_t* mask, int count,
                              std::uint8_t* queues, std::array<int, 4>& queued) {
  std::array<std::uint8_t*, 4> ends;
#pragma GCC unroll 4
  for (int k = 0; k < 4; ++k) ends[k] = queues + k * kQueuePitch + queued[k];
  int at = 0;
  for (; mask == nullptr && at + 64 <= count; at += 64) {
    prefetch_ahead(bytes + at);
    sort_vector(_mm512_loadu_si512(bytes + at), ~0ULL, ends);
  }
  for (; at < count; at += 64) {
    std::uint64_t kept = count - at >= 64 ? ~0ULL : ~(~0ULL << (count - at));
    if (mask != nullptr) {
      const __m512i flags = _mm512_maskz_loadu_epi8(kept, mask + at);
      kept = _mm512_test_epi8_mask(flags, flags);
    }
    sort_vector(_mm512_maskz_loadu_epi8(kept, bytes + at), kept, ends);
  }
#pragma GCC unroll 4
  for (int k = 0; k < 4; ++k) queued[k] = static_cast<int>(ends[k] - queues - k * kQueuePitch);
}

/// The binary digits of a count for each bit of eight words.
struct Digit {
  __m512i bits;
};
using Digits = std::array<Digit, kDigits>;

/// Adds the one-hot words of 8 << kDigit bytes, and returns the carry into that digit.
template <int kDigit>
[[FOVEAL_VBMI2, gnu::always_inline]] inline __m512i carry_of(const std::uint8_t* bytes,
                                                             std::ptrdiff_t first, Digits& digits) {
  if constexpr (kDigit == 0) {
    // A rotation takes only the low six bits of each word, so eight loads reach all 64 bytes.
    return _mm512_maskz_rolv_epi64(0xff, _mm512_set1_epi64(1),
                                   _mm512_loadu_si512(bytes + first / 8 * 64 + first % 8));
  } else {
    const __m512i a = carry_of<kDigit - 1>(bytes, first, digits);
    const __m512i b = carry_of<kDigit - 1>(bytes, first + (1 << (kDigit - 1)), digits);
    __m512i& digit = digits[kDigit - 1].bits;
    digit = _mm512_ternarylogic_epi64(digit, a, b, 0x96);
    // Where the two agree, or else where the sum is even.
    return _mm512_ternarylogic_epi64(a, b, digit, 0xd4);
  }
}

/// Byte i of the result is the sum of bit i of each word.
[[FOVEAL_VBMI2, gnu::always_inline]] inline __m512i sum_bits(const Digit& digit) {
  const auto* words = reinterpret_cast<const std::uint8_t*>(&digit);
  __m512i sums = _mm512_setzero_si512();
#pragma GCC unroll 8
  for (int k = 0; k < 8; ++k)
    sums = _mm512_mask_sub_epi8(sums, element<std::uint64_t>(words, k), sums, _mm512_set1_epi8(-1));
  return sums;
}

/// Adds to 64 `counts`, by the low six bits of so many `steps` of bytes.
[[FOVEAL_VBMI2]] void count_queue(const std::uint8_t* bytes, int steps, std::uint32_t* counts) {
  Digits digits{};
  std::array<Digit, kQueuePitch / kQueueStep> carries;
  for (std::ptrdiff_t k = 0; k < steps; ++k)
    carries[k].bits = carry_of<kDigits>(bytes + k * kQueueStep, 0, digits);
  // Loading their words is quicker than moving them out of vectors.
  Digits stored = digits;
  asm("" : "+m"(stored));
  __m512i low = _mm512_setzero_si512();
  __m512i high = low;
  for (int k = kDigits - 1; k >= 0; --k)
    low = _mm512_add_epi8(_mm512_add_epi8(low, low), sum_bits(stored[k]));
  for (int k = 0; k < steps; ++k) high = _mm512_add_epi8(high, sum_bits(carries[k]));
  std::array<std::uint8_t, 128> sums;
  _mm512_storeu_si512(sums.data(), low);
  _mm512_storeu_si512(sums.data() + 64, high);
  for (int i = 0; i < 64; ++i) counts[i] += sums[i] + (sums[64 + i] << kDigits);
}

#undef FOVEAL_VBMI2
#else
bool has_queues() { return false; }
void enqueue(auto&&... /*arguments*/) {}
void count_queue(auto&&... /*arguments*/) {}
#endif

}  // namespace

ByteCounts::ByteCounts(int channels, std::int64_t pixels)
    : channels_(channels), used_tables_(pixels < kFewPixels || has_queues() ? channels : kTables) {
  // The planes of a piece and of its mask follow the queues.
  if (pixels >= kFewPixels && has_queues())
    queues_.emplace(channels * (4 * kQueuePitch + 2L * kQueuedAtOnce));
}

std::uint8_t* ByteCounts::queues_of(int c) const { return queues_->data() + 4 * kQueuePitch * c; }

void ByteCounts::clear() { std::memset(tables_.data(), 0, used_tables_ * sizeof(tables_[0])); }

void ByteCounts::add(const std::uint8_t* pixels, const std::uint8_t* mask, int count) {
  if (queues_ && count >= kLeastQueued) return add_to_queues(pixels, mask, count);
  count *= channels_;
  if (used_tables_ == 1) return add_to_tables<1>(pixels, mask, count);
  if (used_tables_ == 2) return add_to_tables<2>(pixels, mask, count);
  if (used_tables_ == 3) return add_to_tables<3>(pixels, mask, count);
  if (used_tables_ == 4) return add_to_tables<4>(pixels, mask, count);
  add_to_tables<kTables>(pixels, mask, count);
}

template <int kUsed>
void ByteCounts::add_to_tables(const std::uint8_t* bytes, const std::uint8_t* mask, int count) {
  constexpr int kBlock = 4 * kUsed;
  int at = 0;
  for (; mask == nullptr && at + kBlock <= count; at += kBlock) {
    if constexpr (kUsed == kTables) prefetch_ahead(bytes + at);
#pragma GCC unroll 48
    for (int i = 0; i < kBlock; ++i) ++tables_[i % kUsed][bytes[at + i]];
  }
  for (; at < count; at += kUsed) {
    for (int i = 0; i < std::min(kUsed, count - at); ++i)
      tables_[i][bytes[at + i]] += mask == nullptr || mask[at + i] != 0 ? 1 : 0;
  }
}

void ByteCounts::add_to_queues(const std::uint8_t* pixels, const std::uint8_t* mask, int count) {
  for (std::ptrdiff_t at = 0; at < count; at += kQueuedAtOnce) {
    const int length = std::min(count - static_cast<int>(at), kQueuedAtOnce);
    // The first channel's plane. The others follow it.
    const auto part = [&](const std::uint8_t* packed, int first) -> const std::uint8_t* {
      if (channels_ == 1) return packed + at;
      std::uint8_t* room = queues_of(channels_) + 1L * first * kQueuedAtOnce;
      std::array<void*, 4> planes{};
      for (int c = 0; c < channels_; ++c) planes[c] = room + 1L * c * kQueuedAtOnce;
      splitter(1, channels_, false)(packed + at * channels_, planes.data(), length);
      return room;
    };
    const std::uint8_t* values = part(pixels, 0);
    const std::uint8_t* flags = mask != nullptr ? part(mask, channels_) : nullptr;
    for (int c = 0; c < channels_; ++c) {
      const std::ptrdiff_t plane = 1L * c * kQueuedAtOnce;
      enqueue(values + plane, flags != nullptr ? flags + plane : nullptr, length, queues_of(c),
              queued_[c]);
      drain(c, kFullQueue);
    }
  }
}

void ByteCounts::drain(int c, int most) {
  for (std::ptrdiff_t k = 0; k < 4; ++k) {
    int& count = queued_[c][k];
    if (count <= most) continue;
    std::uint8_t* queue = queues_of(c) + k * kQueuePitch;
    // Zeros fill the last step, and are taken off again.
    std::memset(queue + count, 0, kQueueStep);
    const auto whole = static_cast<int>(round_up(count, kQueueStep));
    count_queue(queue, whole / kQueueStep, &tables_[c][64 * k]);
    tables_[c][64 * k] -= whole - count;
    count = 0;
  }
}

void ByteCounts::finish() {
  for (int c = 0; c < channels_ && queues_; ++c) drain(c, 0);
  for (int c = 0; c < channels_ && used_tables_ > channels_; ++c) {
    for (int first = 0; first < 256; first += 32) {
      std::array<std::uint32_t, 32> sums{};
      for (int i = c; i < kTables; i += channels_) {
        for (int k = 0; k < 32; ++k) sums[k] += tables_[i][first + k];
      }
      std::ranges::copy(sums, tables_[c].begin() + first);
    }
  }
}

}  // namespace foveal::cpu
