// One work-group takes the candidates in batches. It drops those near a point of an earlier batch,
// and settles the rest in rounds: one stays once all stronger ones near it have gone.
#define MASK_WORDS (THREADS / 32)

STRUCT(SpacedRoom) {
  int scan[SCAN_WORDS];
  Spot spots[THREADS];
  u32 stays[MASK_WORDS];
  u32 gone[MASK_WORDS];
};

// Whether the candidate in `slot` stays. Threads with none pass -1.
INLINE bool settle(const SpacedNumbers* n, LOCAL_POINTER SpacedRoom* room, int slot, int slots) {
  u32 rivals[MASK_WORDS];
  const Spot spot = room->spots[max(slot, 0)];
  UNROLL
  for (int word = 0; word < MASK_WORDS; ++word) {
    rivals[word] = 0;
#pragma unroll 4
    for (int i = 32 * word; i < min(slot, 32 * word + 32); ++i) {
      rivals[word] |= (are_near(n, spot, room->spots[i]) ? 1u : 0u) << (i & 31);
    }
  }
  bool open = slot >= 0;
  bool stays = false;
  for (int settled = 0; settled < slots;) {
    u32 beaten = 0;
    u32 waiting = 0;
    settled = 0;
    UNROLL
    for (int word = 0; word < MASK_WORDS; ++word) {
      beaten |= rivals[word] & room->stays[word];
      waiting |= rivals[word] & ~room->gone[word];
      settled += count_bits(room->stays[word] | room->gone[word]);
    }
    BARRIER();
    if (open && (beaten != 0 || waiting == 0)) {
      open = false;
      stays = beaten == 0;
      atomic_or((stays ? room->stays : room->gone) + slot / 32, 1u << (slot & 31));
    }
    BARRIER();
  }
  return stays;
}

INLINE void take_spaced(const SpacedArrays* a, const SpacedNumbers* n,
                        LOCAL_POINTER SpacedRoom* room, int groups) {
  const int candidates = *ints(a->candidates);
  int found = 0;
  int next = THREAD < candidates ? candidate_position(a, THREAD) : 0;
  for (int first = 0; first < candidates && found <= n->capacity; first += THREADS) {
    const int rank = first + THREAD;
    const int position = next;
    next = rank + THREADS < candidates ? candidate_position(a, rank + THREADS) : 0;
    const Spot spot = spot_at(n, position);
    const bool open = has_room(a, n, spot) && rank < candidates;
    int total;
    const int slot = scan_group(open ? 1 : 0, room->scan, &total);
    if (open) room->spots[slot] = spot;
    if (THREAD < MASK_WORDS) room->stays[THREAD] = room->gone[THREAD] = 0;
    BARRIER();
    const bool stays = settle(n, room, open ? slot : -1, total);
    const int row = found + scan_group(stays ? 1 : 0, room->scan, &total);
    found += total;
    if (stays) *cell_of(a, n, spot) = position;
    if (stays && row < n->capacity) store_candidate(a, n, rank, row);
    GLOBAL_BARRIER();
  }
  if (THREAD == 0) store_found(a, n, found);
}
