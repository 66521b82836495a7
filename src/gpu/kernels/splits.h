// Finding the best split among those of a work-group's threads.

// A sum of up to 47 bits is scanned in two parts, whose own sums fit 31 bits: the low parts
// of up to 32,768 threads.
INLINE int high_part(i64 sum) { return (int)(sum >> 16); }
INLINE int low_part(i64 sum) { return (int)sum & 0xffff; }
INLINE i64 joined(int high, int low) { return ((i64)high << 16) + low; }

// The bits of a score, which is not negative, and its level.
STRUCT(Split) {
  u32 high;
  u32 low;
  u32 level;
};

#if HAS_FLOAT64
// Of equal ones, it keeps the first.
INLINE void keep_best(Split* best, double score, int level) {
  const i64 bits = double_bits(score);
  const Split split = {(u32)(bits >> 32), (u32)bits, (u32)level};
  if (bits > ((i64)best->high << 32 | best->low)) *best = split;
}
#endif

// The greatest score of all threads', and of equal ones the lowest level. `room` has three zeros.
INLINE Split best_of_all(Split own, LOCAL_POINTER u32* room) {
  atomic_max(room, own.high);
  BARRIER();
  atomic_max(room + 1, own.high == room[0] ? own.low : 0u);
  BARRIER();
  atomic_max(room + 2, own.high == room[0] && own.low == room[1] ? ~own.level : 0u);
  BARRIER();
  const Split best = {room[0], room[1], ~room[2]};
  return best;
}
