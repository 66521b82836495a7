// Planes of one bit a pixel, the lowest bit of a word first. Each run of ones within a word is a
// node of a forest: 16 times the word's number, plus the runs before it. Nodes are thus in raster
// order.
//
// Results 1 and 2 of Regions are the plane and its runs' parents.
#define TILE_WORDS (REGION_TILE_WIDTH / 32)
// A work-group has so many words at a time. If it has more threads, they share each word's runs.
#define GROUP_WORDS (TILE_WORDS * REGION_TILE_HEIGHT)
#define SHARERS (THREADS / GROUP_WORDS)
#define OWN_WORD (THREAD % GROUP_WORDS)
#define FIRST_RUN (SHARERS == 1 ? 0 : THREAD / GROUP_WORDS)

INLINE u32 run_starts(u32 bits) { return bits & ~(bits << 1); }

// Which of its word's runs holds `bit`.
INLINE int run_number(u32 bits, int bit) { return count_bits(run_starts(bits) << (31 - bit)) - 1; }

INLINE u32 first_run(u32 bits) { return bits & ~(bits + (bits & (0 - bits))); }

// The runs of `bits` that hold one of `seeds`.
INLINE u32 runs_holding(u32 bits, u32 seeds) {
  seeds &= bits;
  const u32 reversed = reverse_bits(bits);
  const u32 down = reverse_bits((reversed + reverse_bits(seeds)) ^ reversed);
  return (((bits + seeds) ^ bits) | down | seeds) & bits;
}

// Pixels of a line, and their neighbours along it.
STRUCT(Line) { u32 before, here, after; };

// Of the middle one of three adjacent words.
INLINE Line line_along(u32 left, u32 middle, u32 right) {
  const Line line = {middle << 1 | left >> 31, middle, middle >> 1 | right << 31};
  return line;
}

// The pixels of `own` to unite with one of `other`, the line next to it. Those that other unions
// join anyway are left out.
INLINE Line links_between(Line own, Line other, bool diagonals) {
  const u32 alone = diagonals ? own.here & ~other.here : 0;
  const Line links = {alone & other.before & ~own.before,
                      own.here & other.here & ~(own.before & other.before),
                      alone & other.after & ~own.after};
  return links;
}

// Takes one link away, and gives its bit. `along` is -1, 0 or 1, as it leads before or after.
INLINE int take_link(Line* links, int* along) {
  *along = links->here != 0 ? 0 : links->before != 0 ? -1 : 1;
  const int bit = lowest_bit(*along == 0 ? links->here : *along < 0 ? links->before : links->after);
  if (*along == 0) links->here ^= 1u << bit;
  if (*along < 0) links->before ^= 1u << bit;
  if (*along > 0) links->after ^= 1u << bit;
  return bit;
}

INLINE int count_links(Line links) {
  return count_bits(links.before) + count_bits(links.here) + count_bits(links.after);
}

INLINE int words_across(const Frame* frame) { return plane_words(frame->tiling.width); }

#if !IN_TILE
INLINE Forest image_forest(const Frame* frame) {
  const Forest forest = {RESULT_AT(int, 2, 0, 0), words_across(frame) * frame->tiling.height};
  return forest;
}
#endif
