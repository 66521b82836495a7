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

}  // namespace foveal::cpu
