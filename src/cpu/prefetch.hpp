#pragma once

#include <cstdint>

namespace foveal::cpu {

inline constexpr int kPrefetchLead = 3072;

/// Asks for the `bytes` that a loop at `at` will soon read or write. The hardware's prefetcher
/// stops at each page, and falls behind when stages take turns.
[[gnu::always_inline]] inline void prefetch_ahead(const void* at, int bytes = 1) {
#pragma GCC unroll 4
  for (int line = 0; line < bytes; line += 64)
    __builtin_prefetch(static_cast<const char*>(at) + kPrefetchLead + line);
}

/// Asks the second cache for these very bytes.
[[gnu::always_inline]] inline void prefetch_bytes(const void* first, std::int64_t count) {
  for (std::int64_t at = 0; at < count + 63; at += 64)
    __builtin_prefetch(static_cast<const char*>(first) + at, 0, 2);
}

}  // namespace foveal::cpu
