// One thread's share of a reduction over an image.

INLINE Reduction reduction() {
  const Reduction how = {REDUCTION};
  return how;
}

INLINE bool has_key(u32 bits, int key) {
  if (reduction().float_pixels) return bits_float(bits) == bits_float(flip_float(key));
  return to_int(bits, SAMPLE_TYPE) == key;
}

// The number of the first pixel with `key`.
INLINE int first_with(int key, u32 samples[][SAMPLES], int count, int c) {
  int first = 0;
  UNROLL
  for (int k = SPAN - 1; k >= 0; --k) {
    if (k < count && is_kept(samples[k], c) && has_key(samples[k][c], key)) first = k;
  }
  return first;
}

INLINE void add_extremes(Tally* tally, u32 samples[][SAMPLES], int count, int c, int position) {
  const bool located = reduction().statistic == kLocatedExtremes;
  // A narrow key leaves room below it for its pixel's number, which saves a search.
  const int room = located && size_of(SAMPLE_TYPE) < 4 ? 8 : 0;
  const int numbers = (1 << room) - 1;
  int low = 0x7fffffff;
  int high = -0x7fffffff - 1;
  float least = bits_float(0x7f800000);
  float greatest = -least;
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    if (k >= count || !is_kept(samples[k], c)) continue;
    const int key = to_int(samples[k][c], SAMPLE_TYPE) * (numbers + 1);
    low = min(low, key + (k & numbers));
    high = max(high, key + (~k & numbers));
    // These two pass over NaN.
    least = fmin(least, bits_float(samples[k][c]));
    greatest = fmax(greatest, bits_float(samples[k][c]));
  }
  if (reduction().float_pixels) low = key_of_float(least), high = key_of_float(greatest);
  if (low > high) return;
  Tally found = {ranked(low >> room, located ? position + (low & numbers) : 0),
                 ranked(~high >> room, located ? position + (~high & numbers) : 0), 0};
  if (located && room == 0) {
    if (found.first < tally->first) found.first += first_with(low, samples, count, c);
    if (found.second < tally->second) found.second += first_with(high, samples, count, c);
  }
  merge_tally(tally, found, reduction());
}

// A span's sums of narrow elements fit 32 bits, which are quicker to add.
INLINE void add_sums(Tally* tally, u32 samples[][SAMPLES], int count, int c) {
  const Reduction how = reduction();
  Tally found = {0, 0, 0};
  int sum = 0;
  int squares = 0;
  int kept = 0;
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    if (k >= count) continue;
    const u32 bits = is_kept(samples[k], c) ? samples[k][c] : 0;
    const int value = to_int(bits, SAMPLE_TYPE);
    kept += is_kept(samples[k], c) ? 1 : 0;
    if (how.statistic == kNonzeros) {
      sum += (int)min(how.float_pixels ? bits << 1 : bits, 1u);
    } else if (how.float_sums) {
#if HAS_FLOAT64
      const double real = how.float_pixels ? (double)bits_float(bits) : (double)value;
      const Tally one = {double_bits(how.statistic == kNormL1 ? fabs(real) : real),
                         double_bits(multiply64(real, real)), 0};
      merge_tally(tally, one, how);
#endif
    } else if (SAMPLE_TYPE == INT32) {
      found.first += how.statistic == kNormL1 && value < 0 ? -(i64)value : (i64)value;
    } else {
      sum += how.statistic == kNormL1 && value < 0 ? -value : value;
      if (SAMPLE_TYPE == UINT8) squares += value * value;
      if (SAMPLE_TYPE != UINT8) found.second += (u32)value * (u32)value;
    }
  }
  found.first += sum;
  found.second += squares;
  found.count = kept;
  merge_tally(tally, found, how);
}

INLINE void add_pixels(Tally* tallies, u32 samples[][SAMPLES], int count, int position) {
  UNROLL
  for (int c = 0; c < CHANNELS; ++c) {
    if (finds_extremes(reduction())) {
      add_extremes(tallies + c, samples, count, c, position);
    } else {
      add_sums(tallies + c, samples, count, c);
    }
  }
}

#if PLAIN_BYTES
// Of each 16-bit half.
INLINE u32 min_halves(u32 a, u32 b) {
#if PTX_ARCH >= 90
  asm("min.u16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
  return min(a >> 16, b >> 16) << 16 | min(a & 0xffff, b & 0xffff);
#endif
}

INLINE u32 max_halves(u32 a, u32 b) {
#if PTX_ARCH >= 90
  asm("max.u16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
  return max(a >> 16, b >> 16) << 16 | max(a & 0xffff, b & 0xffff);
#endif
}

// The top bit of each byte that is not zero.
INLINE u32 nonzero_bytes(u32 word) {
  return (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
}

// Channel `c` of a span's pixels from 4 * `i` on.
INLINE u32 channel_word(const u32* words, int c, int i) {
  const u32* own = words + i * CHANNELS;
  if (CHANNELS == 1) return own[0];
  if (CHANNELS == 2) return pick_bytes(own[0], own[1], 0x6420 + 0x1111 * c);
  if (CHANNELS == 3) {
    const u32 first = pick_bytes(own[0], own[1], c == 0 ? 0x0630 : c == 1 ? 0x0741 : 0x0052);
    return pick_bytes(first, own[2], c == 0 ? 0x5210 : c == 1 ? 0x6210 : 0x7410);
  }
  // Two channels share the first step.
  const u32 pairs = c < 2 ? 0x5140 : 0x7362;
  return pick_bytes(pick_bytes(own[0], own[1], pairs), pick_bytes(own[2], own[3], pairs),
                    c % 2 == 0 ? 0x5410 : 0x7632);
}

// Of the least of `halves`. Each is a key less `offset`, above its pixel's number in the spans if
// they are `located`.
INLINE i64 rank_of_least(u32 halves, int offset, const Spans* spans, bool located) {
  const u32 least = min(halves >> 16, halves & 0xffff);
  const u32 span = least % 256 / SPAN;
  int position = 0;
  // A choice would become an index, and put the spans in memory.
  UNROLL
  for (int s = 0; s < SPANS; ++s) position += spans->positions[s] * (span == s);
  position = max(position, ~position);
  return ranked((int)(least >> 8) + offset, located ? position + least % SPAN : 0);
}

// The source is bytes as they lie in memory, so four of a channel go together.
INLINE void add_words(Tally* tally, const Spans* spans, int c) {
  const Reduction how = reduction();
  const bool located = how.statistic == kLocatedExtremes;
  int sum = 0;
  int squares = 0;
  u32 low = 0xffffffff;
  u32 high = 0;
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    // A span past the end repeats one, which does not change the extremes.
    const bool real = s == 0 || spans->positions[s] >= 0;
    int own_squares = 0;
    UNROLL
    for (int i = 0; i < SPAN / 4; ++i) {
      const u32 word = channel_word(spans->words[s][0], c, i);
      sum = dot_bytes(how.statistic == kNonzeros ? nonzero_bytes(word) : word,
                      real ? 0x01010101 : 0, false, sum);
      if (sums_squares(how)) own_squares = dot_bytes(word, word, false, own_squares);
      // Halves order by their high bytes, and then so that the first pixel wins.
      const u32 numbers = 0x03020100 + 0x01010101 * (s * SPAN + 4 * i);
      const u32 odd = located ? pick_bytes(word, numbers, 0x3715) : word;
      const u32 even = located ? pick_bytes(word, numbers, 0x2604) : word << 8;
      // Adding these turns each number n into 255 - n.
      const u32 to_even = located ? 0x00fb00ff - 0x00020002 * (s * SPAN + 4 * i) : 0;
      const u32 to_odd = located ? to_even - 0x00020002 : 0;
      low = min_halves(low, min_halves(odd, even));
      high = max_halves(high, max_halves(odd + to_odd, even + to_even));
    }
    if (real) squares += own_squares;
  }
  const Tally extremes = {rank_of_least(low, 0, spans, located),
                          rank_of_least(~high, -256, spans, located), 0};
  const Tally sums = {how.statistic == kNonzeros ? sum >> 7 : sum, squares, 0};
  merge_tally(tally, finds_extremes(how) ? extremes : sums, how);
}
#endif

INLINE void tally_image(const Frame* frame, int groups, Tally* tallies) {
  u32 samples[SPAN][SAMPLES];
  FOR_EACH_SPANS(at, groups) {
    Spans spans;
    load_spans(frame, at, &spans);
#if PLAIN_BYTES
    UNROLL
    for (int c = 0; c < CHANNELS; ++c) add_words(tallies + c, &spans, c);
#else
    UNROLL
    for (int s = 0; s < SPANS; ++s) {
      if (spans.positions[s] < 0) continue;
      run_span(frame, spans.words[s], samples);
      add_pixels(tallies, samples, SPAN, spans.positions[s]);
    }
#endif
  }
  FOR_EACH_LEFTOVER(at, groups) {
    const int position = read_leftover(frame, at, samples[0]);
    add_pixels(tallies, samples, 1, position);
  }
}
