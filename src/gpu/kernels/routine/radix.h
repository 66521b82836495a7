// A stable sort by the bytes of the key, for long rows. It follows sort.h. In each pass the row is
// cut into parts, and an entry goes after those with a smaller digit, those with its own in earlier
// parts, and those before it in its part.

#define DIGITS 256  // as many as there are threads

STRUCT(RadixRoom) {
  int places[DIGITS];
  u32 members[THREADS / 32][DIGITS];  // a bit for each thread with the digit
  int scan[SCAN_WORDS];
};

// How many entries each part has with the digit; after sum_parts(), how many the parts before
// it have. The total follows.
INLINE GLOBAL int* tallies_of(const SortArrays* a, const SortNumbers* n, int digit) {
  return ints(a->tallies) + digit * (n->parts + 1);
}

// Part `n->parts` stands for the total.
INLINE int tallied_before(GLOBAL const int* tallies, const SortNumbers* n, int part) {
  if (n->parts > FEW_PARTS) return tallies[part];
  int sum = 0;
  for (int i = 0; i < part; ++i) sum += tallies[i];
  return sum;
}

INLINE i64 entry_at(const SortArrays* a, const SortNumbers* n, int i) {
  return n->pass == 0 ? sort_entry(a, i) : sort_half(a, n, n->pass - 1)[i];
}

#define FOR_EACH_PART(part)                                                             \
  const int count = count_of(a->limit, n->capacity);                                    \
  const int length = (count + n->parts * THREADS - 1) / (n->parts * THREADS) * THREADS; \
  for (int part = GROUP_X; part < n->parts; part += groups)

INLINE void count_digits(const SortArrays* a, const SortNumbers* n, LOCAL_POINTER RadixRoom* room,
                         int groups) {
  FOR_EACH_PART(part) {
    room->places[THREAD] = 0;
    BARRIER();
    for (int i = part * length + THREAD; i < min((part + 1) * length, count); i += THREADS)
      atomic_add(room->places + digit_of(entry_at(a, n, i), n->pass), 1);
    BARRIER();
    tallies_of(a, n, THREAD)[part] = room->places[THREAD];
  }
}

INLINE void sum_parts(const SortArrays* a, const SortNumbers* n, LOCAL_POINTER RadixRoom* room,
                      int groups) {
  for (int digit = GROUP_X; digit < DIGITS; digit += groups) {
    GLOBAL int* tallies = tallies_of(a, n, digit);
    int before = 0;
    for (int first = 0; first <= n->parts; first += THREADS) {
      const int part = first + THREAD;
      int total;
      const int sum = scan_group(part < n->parts ? tallies[part] : 0, room->scan, &total);
      if (part <= n->parts) tallies[part] = before + sum;
      before += total;
    }
  }
}

INLINE void move_by_digit(const SortArrays* a, const SortNumbers* n, LOCAL_POINTER RadixRoom* room,
                          int groups) {
  GLOBAL const int* tallies = tallies_of(a, n, THREAD);
  int total;
  const int smaller = scan_group(tallied_before(tallies, n, n->parts), room->scan, &total);
  FOR_EACH_PART(part) {
    int place = smaller + tallied_before(tallies, n, part);
    for (int first = part * length; first < min((part + 1) * length, count); first += THREADS) {
      const bool used = first + THREAD < count;
      const i64 entry = entry_at(a, n, min(first + THREAD, count - 1));
      const int digit = digit_of(entry, n->pass);
      room->places[THREAD] = place;
      UNROLL
      for (int k = 0; k < THREADS / 32; ++k) room->members[k][THREAD] = 0;
      BARRIER();
      if (used) atomic_or(&room->members[THREAD / 32][digit], 1u << THREAD % 32);
      BARRIER();
      int rank = room->places[digit];
      UNROLL
      for (int k = 0; k < THREADS / 32; ++k) {
        const u32 before = k < THREAD / 32 ? ~0u : k == THREAD / 32 ? (1u << THREAD % 32) - 1 : 0;
        rank += count_bits(room->members[k][digit] & before);
        place += count_bits(room->members[k][THREAD]);
      }
      if (used && n->pass + 1 == n->passes) store_sorted(a, entry, rank);
      if (used && n->pass + 1 < n->passes) sort_half(a, n, n->pass)[rank] = entry;
      BARRIER();
    }
  }
}
