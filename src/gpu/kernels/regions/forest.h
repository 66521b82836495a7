// A union-find forest that many threads change at once. With IN_TILE it is in local memory.
//
// A node's parent is a smaller node, so a set's root is its least node whatever the order of the
// unions. Only a compare-and-swap links a root, and any other write stores an ancestor. So a stale
// read costs steps but is never wrong, and no thread waits for another.
#ifndef FOVEAL_KERNEL
#pragma once
#include <utility>

#include "gpu/kernels/host.h"
#define IN_TILE 0
namespace foveal::dialect {
// The host runs such steps in one thread.
template <class T>
T atomic_add(T* word, T value) {
  return std::exchange(*word, *word + value);
}
template <class T>
void atomic_min(T* word, T value) {
  *word = value < *word ? value : *word;
}
inline int atomic_cmpxchg(int* word, int old, int value) {
  return std::exchange(*word, *word == old ? value : *word);
}
#endif
#if IN_TILE
#define FOREST_SPACE LOCAL_POINTER
#else
#define FOREST_SPACE GLOBAL
#endif

STRUCT(Forest) {
  volatile FOREST_SPACE int* parents;
  int stride;
};

// Nodes come 16 to a thread, so this puts those of neighbouring threads side by side.
INLINE int slot_of(int node, int stride) { return (node & 15) * stride + (node >> 4); }

INLINE volatile FOREST_SPACE int* parent_of(Forest forest, int node) {
  return forest.parents + slot_of(node, forest.stride);
}

// A negative number is a root by itself, with no entry.
INLINE int find_root(Forest forest, int node) {
  if (node < 0) return node;
  int parent = *parent_of(forest, node);
  while (parent != node && parent >= 0) {
    const int next = *parent_of(forest, parent);
    if (next != parent) atomic_min((FOREST_SPACE int*)parent_of(forest, node), next);
    node = parent;
    parent = next;
  }
  return parent;
}

INLINE void unite(Forest forest, int a, int b) {
  a = find_root(forest, a);
  b = find_root(forest, b);
  while (a != b) {
    const int high = max(a, b);
    b = min(a, b);
    const int parent = atomic_cmpxchg((FOREST_SPACE int*)parent_of(forest, high), high, b);
    a = parent == high ? b : find_root(forest, parent);
  }
}

// Moves nodes towards their roots, once the forest no longer changes, and says whether any may
// have further to go. They climb together, so that their loads overlap.
INLINE bool step_up(Forest forest, int* nodes, int count) {
  bool climbing = false;
  UNROLL
  for (int k = 0; k < count; ++k) {
    const int child = nodes[k];
    if (child >= 0) nodes[k] = *(FOREST_SPACE const int*)parent_of(forest, child);
    climbing |= nodes[k] != child && nodes[k] >= 0;
  }
  return climbing;
}

// Adds to a set's 64-bit sum, which OpenCL 1.2 has no atomics for.
INLINE void add_wide(GLOBAL u32* words, i64 value) {
  const u32 low = (u32)value;
  const u32 high = (u32)(value >> 32) + (atomic_add(words, low) + low < low ? 1 : 0);
  if (high != 0) atomic_add(words + 1, high);
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
