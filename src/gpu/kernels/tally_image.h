// One thread's share of a reduction over an image.

INLINE Reduction reduction() {
  const Reduction how = {REDUCTION};
  return how;
}

INLINE int key_of(u32 bits) {
  return reduction().float_pixels ? key_of_float(bits_float(bits)) : to_int(bits, SAMPLE_TYPE);
}

INLINE bool is_ranked(const u32* samples, int c) {
  const float value = bits_float(samples[c]);
  return is_kept(samples, c) && (!reduction().float_pixels || value == value);
}

// The rank of the first pixel whose key, or its complement if `flip` is -1, is `key`.
INLINE i64 first_with(int key, int flip, u32 samples[][SAMPLES], int count, int c, int position) {
  int first = 0;
  UNROLL
  for (int k = SPAN - 1; k >= 0; --k) {
    if (k < count && is_ranked(samples[k], c) && (key_of(samples[k][c]) ^ flip) == key) first = k;
  }
  return ranked(key, position + first);
}

INLINE void add_extremes(Tally* tally, u32 samples[][SAMPLES], int count, int c, int position) {
  int low = 0x7fffffff;
  int high = -0x7fffffff - 1;
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    if (k >= count || !is_ranked(samples[k], c)) continue;
    low = min(low, key_of(samples[k][c]));
    high = max(high, key_of(samples[k][c]));
  }
  if (low > high) return;
  Tally found = {ranked(low, 0), ranked(~high, 0), 0};
  if (reduction().statistic == kLocatedExtremes) {
    if (found.first <= tally->first) found.first = first_with(low, 0, samples, count, c, position);
    if (found.second <= tally->second) {
      found.second = first_with(~high, -1, samples, count, c, position);
    }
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

// Where `value`, which is among them, first lies in the bytes of a span.
INLINE int first_byte(const u32* words, u32 value) {
  int first = 0;
  u32 equal = 0;
  UNROLL
  for (int i = SPAN / 4 - 1; i >= 0; --i) {
    const u32 here = nonzero_bytes(words[i] ^ value * 0x01010101) ^ 0x80808080;
    if (here != 0) first = 4 * i, equal = here;
  }
  return dot_bytes((equal - 1 & ~equal) >> 7 & 0x01010101, 0x01010101, false, first);
}

// The source is one channel of bytes as they lie in memory, so a word's four go together.
INLINE void add_words(Tally* tally, const Spans* spans) {
  const Reduction how = reduction();
  int sum = 0;
  int squares = 0;
  u32 low = 0xffffffff;
  u32 high = 0;
  Tally found = empty_tally(how);
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    const u32* words = spans->words[s][0];
    // A span past the end repeats one, which does not change the extremes.
    const bool real = spans->positions[s] >= 0;
    int own_squares = 0;
    UNROLL
    for (int i = 0; i < SPAN / 4; ++i) {
      const u32 word = words[i];
      sum = dot_bytes(how.statistic == kNonzeros ? nonzero_bytes(word) : word,
                      real ? 0x01010101 : 0, false, sum);
      if (sums_squares(how)) own_squares = dot_bytes(word, word, false, own_squares);
      // Halves order by their high bytes.
      low = min_halves(low, min_halves(word, word << 8));
      high = max_halves(high, max_halves(word, word << 8));
    }
    if (real) squares += own_squares;
    const bool located = how.statistic == kLocatedExtremes;
    if (!finds_extremes(how) || (located ? !real : s + 1 < SPANS)) continue;
    const int least = min(low >> 24, low >> 8 & 255);
    const int greatest = max(high >> 24, high >> 8 & 255);
    // Spans come in raster order, so only a new extreme has a position to find.
    const int at = located ? spans->positions[s] : 0;
    if (ranked(least, at) < found.first) {
      found.first = ranked(least, located ? at + first_byte(words, least) : 0);
    }
    if (ranked(~greatest, at) < found.second) {
      found.second = ranked(~greatest, located ? at + first_byte(words, greatest) : 0);
    }
  }
  if (!finds_extremes(how)) {
    found.first = how.statistic == kNonzeros ? sum >> 7 : sum;
    found.second = squares;
  }
  merge_tally(tally, found, how);
}
#endif

INLINE void tally_image(const Frame* frame, int groups, Tally* tallies) {
  u32 samples[SPAN][SAMPLES];
  FOR_EACH_SPANS(at, groups) {
    Spans spans;
    load_spans(frame, at, &spans);
#if PLAIN_BYTES
    add_words(tallies, &spans);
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
