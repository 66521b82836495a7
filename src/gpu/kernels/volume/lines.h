// The lines pattern. A TEAM of threads shares a line, and each keeps KEEP of its elements; with a
// KEEP of 0, they read them again for each pass. If ADJACENT, a team is adjacent threads.
//
// Where lines are short and lie one after the other, a work-group moves all of its own in memory
// order, through local memory: STAGE_SOURCE and STAGE_RESULT.

#define LINES (THREADS / TEAM)
#define TILE_WORDS (STAGE_SOURCE || STAGE_RESULT ? THREADS * KEEP + LINES : 1)
#define LOWEST bits_float(0xff800000u)

#if KEEP
#define EACH_ELEMENT \
  UNROLL             \
  for (int k = 0; k < KEEP; ++k)
// KEEP is at most four more than all threads have.
#define HAS_ELEMENT (k < KEEP - 4 || lane + k * TEAM < work.length)
#define ELEMENT values[k]
#else
#define EACH_ELEMENT for (int k = 0; lane + k * TEAM < work.length; ++k)
#define HAS_ELEMENT true
#define ELEMENT read_one(volume, 0, 0, moved(volume, spot, 3, k* TEAM))
#endif

#define SKIP_TO_ITEM(i, buffer, format) \
  if (ACCESS(i) == PACKED) spot.at[i] = first.at[i] + item * element_size(format);

// Element `item` of the work-group's lines. The positions lie along axis 2 alone.
INLINE Spot item_spot(const Volume* volume, LineWork work, Spot first, int item) {
  const int line = multiply_high((u32)item, work.reciprocal);
  Spot spot = moved(volume, moved(volume, first, 2, line), 3, item - line * work.length);
  EACH_SOURCE(SKIP_TO_ITEM) EACH_INPUT(SKIP_TO_ITEM) EACH_OUTPUT(SKIP_TO_ITEM) return spot;
}

// An odd pitch spreads the lines over the banks.
INLINE int item_word(LineWork work, int item) {
  return item + multiply_high((u32)item, work.length % 2 == 0 ? work.reciprocal : 0u);
}

INLINE int part_of(int line, int lane) {
  return ADJACENT ? line * TEAM + lane : lane * LINES + line;
}

KERNEL void lines(KERNEL_PARAMETERS) {
  LOCAL float tile[TILE_WORDS];
  LOCAL float parts[2][TEAM > 1 ? THREADS : 1];
  OPEN_FRAME
  OPEN_VOLUME(LineWork)
  const int lane = ADJACENT ? (u32)THREAD % TEAM : (u32)THREAD / LINES;
  const int line = ADJACENT ? (u32)THREAD / TEAM : (u32)THREAD % LINES;
  const int first_line = GROUP_X * LINES;
  const int count = min((int)work.division.threads - first_line, LINES);
  // Threads past the last line repeat it, as they must reach the barriers.
  const int own_line = min(line, count - 1);
  int digits[4];
  split_number(work.division, first_line + own_line, digits);
  const Spot spot = spot_at(volume, digits[0], digits[1], digits[2], lane);
  const Spot first = spot_at(volume, 0, 0, first_line, 0);
  const int items = count * work.length;
  LOCAL_POINTER float* staged = tile + own_line * (work.length | 1) + lane;

#if KEEP
  float values[KEEP];
#endif
#if STAGE_SOURCE
  EACH_ELEMENT {
    const int item = k * THREADS + THREAD;
    values[k] = item < items ? read_one(volume, 0, 0, item_spot(volume, work, first, item)) : 0.0f;
  }
  EACH_ELEMENT {
    const int item = k * THREADS + THREAD;
    if (item < items) tile[item_word(work, item)] = values[k];
  }
  BARRIER();
  EACH_ELEMENT values[k] = HAS_ELEMENT ? staged[k * TEAM] : LOWEST;
#elif KEEP
  EACH_ELEMENT {
    values[k] = HAS_ELEMENT ? read_one(volume, 0, 0, moved(volume, spot, 3, k * TEAM)) : LOWEST;
  }
#endif

  float top = LOWEST;
#if SHARES
  EACH_ELEMENT top = fmax(top, ELEMENT);
#if TEAM > 1
  parts[0][part_of(line, lane)] = top;
  BARRIER();
  for (int j = 0; j < TEAM; ++j) top = fmax(top, parts[0][part_of(line, j)]);
#endif

  float sum = 0.0f;
  EACH_ELEMENT {
    const float weight = HAS_ELEMENT ? decay(ELEMENT, top, work.rate) : 0.0f;
    sum += weight;
#if KEEP
    values[k] = weight;
#endif
  }
#if TEAM > 1
  parts[1][part_of(line, lane)] = sum;
  BARRIER();
  sum = 0.0f;
  for (int j = 0; j < TEAM; ++j) sum += parts[1][part_of(line, j)];
#endif
  const float scale = 1.0f / sum;

#if STAGE_RESULT
  // Threads past the last line may still be reading it.
  if (STAGE_SOURCE && TEAM == 1) BARRIER();
  EACH_ELEMENT {
    if (line < count && HAS_ELEMENT) staged[k * TEAM] = multiply32(values[k], scale);
  }
  BARRIER();
  EACH_ELEMENT {
    const int item = k * THREADS + THREAD;
    if (item >= items) continue;
    const float share = tile[item_word(work, item)];
    write_run(volume, 0, item_spot(volume, work, first, item), &share);
  }
#else
  if (line >= count) return;
  EACH_ELEMENT {
    const float share = multiply32(KEEP ? ELEMENT : decay(ELEMENT, top, work.rate), scale);
    if (HAS_ELEMENT) write_run(volume, 0, moved(volume, spot, 3, k * TEAM), &share);
  }
#endif

#else
  int best = 0;
  EACH_ELEMENT {
    const float value = ELEMENT;
    if (is_greater(value, top)) top = value, best = k;
  }
  float where = (float)(lane + best * TEAM);
#if TEAM > 1
  parts[0][part_of(line, lane)] = top;
  parts[1][part_of(line, lane)] = where;
  BARRIER();
  if (lane != 0) return;
  for (int j = 1; j < TEAM; ++j) {
    const float value = parts[0][part_of(line, j)], other = parts[1][part_of(line, j)];
    if (other < where ? !is_greater(top, value) : is_greater(value, top))
      top = value, where = other;
  }
#endif
  if (line < count) write_run(volume, 0, spot, POSITION ? &where : &top);
#endif
}
