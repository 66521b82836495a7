// What the patterns over four axes (plan/volume.hpp) share. A thread moves SPAN elements along axis
// RUN at a time. The launch defines:
//   ACCESSES      a hex digit per operand: its stepping along RUN or PACKED, and the flags below;
//   ORDER         a hex digit for each of the axes that the digits of a thread's number stand for;
//   SOURCE_TYPES  a hex digit per source;
//   STRIDE        the type of the strides along axes 1 to 3: int if they fit, as that is faster.
// The parameters are each operand's stride along axis 1, and then the pattern's own.

#define PACKED 3  // the weights of a thread's channels lie in one piece
#define STEADY 4  // it does not move along axes 2 and 3, so a thread reads it once
#define STREAM 8  // it feeds the first source, and is worth asking for ahead

#define DIGIT(number, i) ((int)((number) >> 4 * (i)&15))
#define ACCESS(i) (DIGIT(ACCESSES, i) & 3)
#define IS(flag, i) ((DIGIT(ACCESSES, i) & (flag)) != 0)

STRUCT(Volume) {
  const Frame* frame;
  GLOBAL u8* starts[OPERANDS];
  i64 batches[OPERANDS];
  STRIDE strides[OPERANDS][4];
};

// Each operand's element at one position.
STRUCT(Spot) { GLOBAL u8* at[OPERANDS]; };

// Up to SPAN elements of each operand.
STRUCT(Run) { u32 words[OPERANDS][SPAN]; };

INLINE void clear_run(Run* run) {
  UNROLL
  for (int i = 0; i < OPERANDS * SPAN; ++i) run->words[i / SPAN][i % SPAN] = 0;
}

#define OPEN_STRIDES(i, buffer, format)                                                      \
  strides = opened.strides[i];                                                               \
  opened.starts[i] = buffer + arguments.places[i].offset;                                    \
  opened.batches[i] = arguments.places[i].batch;                                             \
  strides[1] =                                                                               \
      (i64)arguments.parameters[2 * i + 1] * 0x100000000 + (u32)arguments.parameters[2 * i]; \
  strides[2] = IS(STEADY, i) ? 0 : arguments.places[i].row;                                  \
  strides[3] = IS(STEADY, i) ? 0 : arguments.places[i].step;                                 \
  if (ACCESS(i) <= STILL) strides[RUN] = ACCESS(i) == DENSE ? element_size(format) : 0;

// After OPEN_FRAME, defines `volume`, and `work` of type `Work`.
#define OPEN_VOLUME(Work)                                                            \
  Volume opened;                                                                     \
  opened.frame = &frame;                                                             \
  STRIDE* strides;                                                                   \
  EACH_SOURCE(OPEN_STRIDES)                                                          \
  EACH_INPUT(OPEN_STRIDES) EACH_OUTPUT(OPEN_STRIDES) const Volume* volume = &opened; \
  union {                                                                            \
    int words[sizeof(Work) / 4];                                                     \
    Work work;                                                                       \
  } given;                                                                           \
  UNROLL                                                                             \
  for (int i = 0; i < sizeof(Work) / 4; ++i) {                                       \
    given.words[i] = arguments.parameters[2 * OPERANDS + i];                         \
  }                                                                                  \
  const Work work = given.work;

// An address that the compiler then does not work out anew under each condition.
INLINE Local settled(Local address) {
#if defined(__CUDA_ARCH__) && PTX_ARCH >= 80
  u32 offset = copy_target(address);
  asm volatile("" : "+r"(offset));
  return (Local)__cvta_shared_to_generic(offset);
#else
  return address;
#endif
}

INLINE u32 quotient(u32 number, Divisor divisor) {
  return (multiply_high(number, divisor.reciprocal) + number) >> divisor.shift;
}

// A digit for each axis.
INLINE void split_number(Division division, u32 number, int* digits) {
  UNROLL
  for (int i = 0; i < 3; ++i) {
    const Divisor base = division.bases[i];
    const u32 rest = quotient(number, base);
    digits[DIGIT(ORDER, i)] = number - rest * base.value;
    number = rest;
  }
  digits[DIGIT(ORDER, 3)] = number;
}

// False for the threads past the last.
INLINE bool find_thread(Division division, int* digits) {
  const u32 number = (u32)GROUP_X * THREADS + THREAD;
  split_number(division, number, digits);
  return number < division.threads;
}

// The work-group together asks for them.
INLINE void fetch_bytes(GLOBAL u8* start, u32 bytes) {
  NO_UNROLL
  for (u32 at = 128 * THREAD; at < bytes; at += 128 * THREADS) fetch_ahead(start + at);
}

INLINE void fetch_share(const Volume* volume, Lead lead, u32 group) {
  if (group < lead.groups)
    fetch_bytes(advance(volume->starts[0], group, lead.share_bytes), lead.share_bytes);
}

// The first work-groups have none before them, so they ask for their own as early as they can.
INLINE void fetch_first(const Volume* volume, Lead lead) {
  if (GROUP_X < lead.later) fetch_share(volume, lead, GROUP_X);
}

INLINE void fetch_later(const Volume* volume, Lead lead) {
  fetch_share(volume, lead, (u32)GROUP_X + lead.later);
}

INLINE Spot moved(const Volume* volume, Spot spot, int axis, int count) {
  UNROLL
  for (int i = 0; i < OPERANDS; ++i) spot.at[i] += (i64)count * volume->strides[i][axis];
  return spot;
}

INLINE Spot spot_at(const Volume* volume, int n, int c, int y, int x) {
  Spot spot;
  UNROLL
  for (int i = 0; i < OPERANDS; ++i) {
    const STRIDE* strides = volume->strides[i];
    spot.at[i] = volume->starts[i] + (u32)n * volume->batches[i] + (i64)c * strides[1] +
                 (i64)y * strides[2] + (i64)x * strides[3];
  }
  return spot;
}

// Whether the operand's runs are whole aligned words.
INLINE bool in_words(int format) { return alignment_of(format) > element_size(format); }

// `count` is SPAN or 1.
INLINE void load_run(u32* words, GLOBAL const u8* from, i64 stride, int access, int format,
                     int count) {
  if (in_words(format) && count == SPAN) {
    load_words(words, from, SPAN * element_size(format), alignment_of(format));
    return;
  }
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    if (k < (access == STILL ? 1 : count)) words[k] = load_element(from + k * stride, format);
  }
}

INLINE u32 element_of(const u32* words, int k, int access, int format) {
  const int size = element_size(format);
  if (!in_words(format) || size == 4) return words[access == STILL ? 0 : k];
  return words[k * size / 4] >> 8 * (k * size % 4) & ((1 << 8 * size) - 1);
}

#define LOAD_RUN(i, buffer, format)                                                         \
  if (IS(STEADY, i) == steady) {                                                            \
    load_run(run->words[i], spot.at[i], volume->strides[i][RUN], ACCESS(i), format, count); \
  }
#define GET_ELEMENT(i, buffer, format)                                               \
  pixels[i][0] = IS(STEADY, i) ? element_of(kept->words[i], lane, ACCESS(i), format) \
                               : element_of(run->words[i], k, ACCESS(i), format);

// The steady operands, which the other functions take as `kept`.
INLINE void read_steady(const Volume* volume, Spot spot, Run* run) {
  const bool steady = true;
  const int count = SPAN;
  EACH_SOURCE(LOAD_RUN) EACH_INPUT(LOAD_RUN)
}

// Loads are left out where nothing uses them, so `spot` need only suit the source that is wanted.
INLINE void read_sources(const Volume* volume, Spot spot, int count, Run* run) {
  const bool steady = false;
  EACH_SOURCE(LOAD_RUN)
}

#define FETCH_STREAM(i, buffer, format) \
  if (IS(STREAM, i)) fetch_ahead(spot.at[i]);

INLINE void fetch_sources(Spot spot){EACH_SOURCE(FETCH_STREAM)}

// What the steps after the pattern read.
INLINE void read_inputs(const Volume* volume, Spot spot, Run* run) {
  const bool steady = false;
  const int count = SPAN;
  EACH_INPUT(LOAD_RUN)
}

// A source, from element `k` of the run and element `lane` of the steady operands.
INLINE float source_of(const Volume* volume, int source, const Run* kept, int lane, const Run* run,
                       int k) {
  u32 pixels[OPERANDS][4];
  u32 samples[SAMPLES];
  EACH_SOURCE(GET_ELEMENT)
  before(pixels, volume->frame->uniforms, samples);
  return to_float(samples[source], DIGIT(SOURCE_TYPES, source));
}

INLINE float read_one(const Volume* volume, int source, const Run* kept, Spot spot) {
  Run run;
  read_sources(volume, spot, 1, &run);
  return source_of(volume, source, kept, 0, &run, 0);
}

INLINE void store_run(const u32* elements, GLOBAL u8* to, i64 stride, int format) {
  u32 words[SPAN];
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    if (in_words(format) && element_size(format) == 2) {
      // Unlike put_element(), this merges with the conversion of a pair of floats.
      if (k % 2 == 1) words[k / 2] = elements[k - 1] & 0xffff | elements[k] << 16;
    } else if (in_words(format)) {
      put_element(words, k, element_size(format), elements[k]);
    } else {
      store_element(elements[k], to + k * stride, format);
    }
  }
  if (in_words(format)) store_words(words, to, SPAN * element_size(format), alignment_of(format));
}

#define KEEP_ELEMENT(i, buffer, format) made->words[i][k] = pixels[i][0];
#define STORE_RUN(i, buffer, format) \
  store_run(made->words[i], spot.at[i], volume->strides[i][RUN], format);

// Rounds SPAN results to their type, and runs the steps after the pattern. It gives an element of
// each output per word.
INLINE void make_run(const Volume* volume, const Run* kept, const Run* run, const float* results,
                     Run* made) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    const int lane = k;
    const u32 sample = from_float(results[k], RESULT_TYPE);
    u32 pixels[OPERANDS][4];
    EACH_INPUT(GET_ELEMENT)
    after(pixels, volume->frame->uniforms, 0, &sample);
    EACH_OUTPUT(KEEP_ELEMENT)
  }
}

INLINE void store_made(const Volume* volume, const Run* made, Spot spot){EACH_OUTPUT(STORE_RUN)}

INLINE void write_run(const Volume* volume, const Run* kept, Spot spot, const float* results) {
  Run run, made;
  read_inputs(volume, spot, &run);
  make_run(volume, kept, &run, results, &made);
  store_made(volume, &made, spot);
}

// Whether `value` replaces the greatest before it. The first NaN is the greatest of all.
INLINE bool is_greater(float value, float greatest) {
  return !(value <= greatest) && greatest == greatest;
}
