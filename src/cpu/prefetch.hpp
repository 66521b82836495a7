#pragma once

namespace foveal::cpu {

/// Asks for the `bytes` that a loop at `at` will soon read or write. The hardware's prefetcher
/// stops at each page, and falls behind when stages take turns.
[[gnu::always_inline]] inline void prefetch_ahead(const void* at, int bytes = 1) {
  constexpr int kDistance = 3072;
#pragma GCC unroll 4
  for (int line = 0; line < bytes; line += 64)
    __builtin_prefetch(static_cast<const char*>(at) + kDistance + line);
}

/// The same for a loop that only reads there. The second cache can wait for more lines at once.
[[gnu::always_inline]] inline void prefetch_source(const void* at, int bytes = 1) {
  constexpr int kDistance = 4096;
#pragma GCC unroll 4
  for (int line = 0; line < bytes; line += 64)
    __builtin_prefetch(static_cast<const char*>(at) + kDistance + line, 0, 2);
}

}  // namespace foveal::cpu
