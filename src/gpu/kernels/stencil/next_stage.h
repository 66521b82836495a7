// A chain of small filters is a list of stages. The host lists this file before each stage's own,
// and numbers the stage's options: WIDTH is WIDTH_0 in the first. It defines
//   load_taps(), the registers of one row that a run's windows cover, and
//   pack_row(), which turns a run's registers into packed elements.
//
// A thread makes RUN adjacent elements of ROWS rows. IN_PAIRS, register i holds elements i and
// i + RUN / 2, so that each neighbour is a whole register too.
#ifndef STAGE
#define STAGE 0
#define JOIN(a, b) a##b
#define NUMBERED(name, stage) JOIN(name, stage)
#define OWN(name) NUMBERED(name, STAGE)

#define KIND OWN(KIND_)
#define INPUT OWN(INPUT_)
#define OUTPUT OWN(OUTPUT_)
#define WIDTH OWN(WIDTH_)
#define HEIGHT OWN(HEIGHT_)
#define RUN OWN(RUN_)
#define ROWS OWN(ROWS_)
#define ARITHMETIC OWN(ARITHMETIC_)
#define FINISH OWN(FINISH_)

#define REGISTERS (ARITHMETIC == IN_PAIRS ? RUN / 2 : RUN)
#define TAPS (REGISTERS + (WIDTH - 1) * CHANNELS)
#define RUN_WORDS (RUN * BYTES_OF(OUTPUT) / 4)
#define COMPARES (KIND != SUM && KIND != WEIGHTED)
#elif STAGE == 0
#undef STAGE
#define STAGE 1
#elif STAGE == 1
#undef STAGE
#define STAGE 2
#elif STAGE == 2
#undef STAGE
#define STAGE 3
#else
#undef STAGE
#define STAGE 4
#endif

INLINE u32 OWN(tap_)(const u32* words, int element) {
  const int size = BYTES_OF(INPUT);
  const int byte = element * size % 4;
  const u32 word = words[element * size / 4];
  if (OWN(LIFTED_)) return get_element(words, element, size);
  if (ARITHMETIC == IN_FLOATS && (INPUT == UINT8 || INPUT == UINT16)) {
    // Under the exponent of 2^23, the low bits count in ones.
    const u32 picks = size == 1 ? 0x7440 + byte : 0x7410 + 0x11 * byte;
    return float_bits(bits_float(pick_bytes(word, 0x4b000000, picks)) - 8388608.0f);
  }
  if (ARITHMETIC != IN_PAIRS) return widen(get_element(words, element, size), ARITHMETIC, INPUT);
  const int far = (element + RUN / 2) * size;
  if (size == 2) return pick_bytes(word, words[far / 4], 0x5410 + 0x11 * byte + 0x1100 * (far % 4));
  // A byte that fills its half compares as it would alone.
  if (COMPARES) return pick_bytes(word, words[far / 4], 0x4400 + 0x11 * byte + 0x1100 * (far % 4));
  const u32 four = pick_bytes(word, words[far / 4], byte < 2 ? 0x5410 : 0x7632);
  return byte % 2 == 0 ? four & 0x00ff00ff : pick_bytes(four, 0, 0x4341);
}

// `run` is where the run's own first element lies, in the first row of its first window.
INLINE void OWN(load_taps_)(u32* taps, Plane run, int row) {
  const int size = BYTES_OF(INPUT);
  const int unit = unit_of(RUN * size, 16);
  const int left = OWN(LEFT_) * CHANNELS;
  const int skipped = ROUND_UP(left * size, unit);
  u32 words[(RUN + (WIDTH - 1) * CHANNELS) * BYTES_OF(INPUT) / 4 + 8];
  load_local(words, run.origin + (row * run.pitch - skipped),
             skipped + (RUN + (WIDTH - 1) * CHANNELS - left) * size, unit);
  UNROLL
  for (int i = 0; i < TAPS; ++i) taps[i] = OWN(tap_)(words, skipped / size - left + i);
}

INLINE void OWN(pack_row_)(u32* words, const u32* registers, const int* filter) {
  const int size = BYTES_OF(OUTPUT);
  const bool is_signed = OWN(SIGNED_);
  const bool paired = ARITHMETIC == IN_PAIRS;
  const bool same_halves = FINISH == AS_IT_IS && OUTPUT == (is_signed ? INT16 : UINT16);
  const bool stay_paired = paired && (COMPARES || same_halves || FINISH == HIGH_HALF);
  const bool in_fours = OUTPUT == UINT8 && !stay_paired;
  u32 elements[RUN];
  UNROLL
  for (int i = 0; i < RUN; ++i) {
    u32 value = registers[i % REGISTERS];
    if (paired && !COMPARES && is_signed) value = finish_pair(value);
    if (stay_paired && FINISH == HIGH_HALF) value += 0x00800080;
    if (paired && !stay_paired) {
      value = to_int(i < REGISTERS ? value & 0xffff : value >> 16, is_signed ? INT16 : UINT16);
    }
    elements[i] = stay_paired || COMPARES || in_fours || ARITHMETIC == IN_HALVES
                      ? value
                      : finish_sum(value, filter, FINISH, ARITHMETIC, is_signed, OUTPUT);
  }
  // The byte of its register at which an element starts, in the run's first half and its second.
  const int near = stay_paired ? 2 - size : FINISH >= FIXED ? 4 - size : 0;
  const int far = stay_paired ? near + 2 : near;
  UNROLL
  for (int i = 0; i < RUN_WORDS; ++i) {
    const u32* own = elements + 4 / size * i;
    if (size == 4) words[i] = own[0];
    if (size == 2)
      words[i] = pick_bytes(own[0], own[1], 0x5410 + 0x1111 * (4 * i < RUN ? near : far));
    if (in_fours) words[i] = finish_bytes(own, filter, FINISH, ARITHMETIC, is_signed);
    if (size != 1 || in_fours) continue;
    // Both halves of the run share these two picks.
    const u32 picks = 0x4040 + 0x11 * near + 0x1100 * far;
    words[i] = pick_bytes(pick_bytes(own[0], own[1], picks), pick_bytes(own[2], own[3], picks),
                          (8 * i < RUN ? 0x10 : 0x32) + (8 * i + 4 < RUN ? 0x5400 : 0x7600));
  }
}
