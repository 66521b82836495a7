// Writes each pixel's label, and adds up each region's measures. Those of a tile gather in local
// memory first, since one large region would otherwise put all atomics on one address.

#define CLIMBERS 4

// Of pixels of one region, from the tile's corner.
STRUCT(Measures) { int label, area, sum_x, sum_y, left, top, right, bottom; };

INLINE void add_to_image(const Frame* frame, Measures part) {
  const int x = tile_left(frame);
  const int y = tile_top(frame);
  GLOBAL u32* sums = RESULT_AT(u32, 4, part.label - 1, 0);
  add_wide(sums, (i64)x * part.area + part.sum_x);
  add_wide(sums + 2, (i64)y * part.area + part.sum_y);
  atomic_add(RESULT_AT(int, 5, part.label - 1, 0), part.area);
  GLOBAL int* box = RESULT_AT(int, 6, part.label - 1, 0);
  atomic_min(box, x + part.left);
  atomic_min(box + 1, y + part.top);
  atomic_max(box + 2, x + part.right);
  atomic_max(box + 3, y + part.bottom);
}

// `slots` has an array of THREADS for each member of Measures.
INLINE void add_to_tile(const Frame* frame, LOCAL_POINTER int* slots, Measures part) {
  LOCAL_POINTER int* slot = slots + part.label % THREADS;
  const int owner = atomic_cmpxchg(slot, 0, part.label);
  if (owner != 0 && owner != part.label) {
    add_to_image(frame, part);
    return;
  }
  atomic_add(slot + THREADS, part.area);
  atomic_add(slot + 2 * THREADS, part.sum_x);
  atomic_add(slot + 3 * THREADS, part.sum_y);
  atomic_min(slot + 4 * THREADS, part.left);
  atomic_min(slot + 5 * THREADS, part.top);
  atomic_max(slot + 6 * THREADS, part.right);
  atomic_max(slot + 7 * THREADS, part.bottom);
}

// The runs of this thread's word, whose labels lie THREADS apart.
INLINE void measure_runs(const Frame* frame, u32 bits, LOCAL_POINTER const int* labels,
                         int capacity, LOCAL_POINTER int* slots) {
  const int x = THREAD % TILE_WORDS * 32;
  const int y = THREAD / TILE_WORDS;
  while (bits != 0) {
    Measures part = {*labels, 0, 0, 0, x + lowest_bit(bits), y, 0, y + 1};
    do {
      const int start = x + lowest_bit(bits);
      const int length = count_bits(first_run(bits));
      part.area += length;
      part.sum_x += length * (2 * start + length - 1) / 2;
      part.right = start + length;
      bits ^= first_run(bits);
      labels += THREADS;
    } while (bits != 0 && *labels == part.label);
    part.sum_y = y * part.area;
    if (part.label <= capacity) add_to_tile(frame, slots, part);
  }
}

INLINE void paint_tile(const Frame* frame, LOCAL_POINTER const u32* words,
                       LOCAL_POINTER const int* labels) {
  const int column = THREAD * 4 % REGION_TILE_WIDTH;
  const int x = tile_left(frame) + column;
  const int top = tile_top(frame);
  const int count = frame->tiling.width - x;
  const int rows = count > 0 ? min(frame->tiling.height - top, REGION_TILE_HEIGHT) : 0;
  NO_UNROLL
  for (int row = THREAD * 4 / REGION_TILE_WIDTH; row < rows;
       row += THREADS * 4 / REGION_TILE_WIDTH) {
    const int owner = row * TILE_WORDS + column / 32;
    const u32 bits = words[owner];
    u32 pixels[4];
    UNROLL
    for (int i = 0; i < 4; ++i) {
      const int bit = column % 32 + i;
      pixels[i] = (bits >> bit & 1) != 0 ? labels[run_number(bits, bit) * THREADS + owner] : 0;
    }
    store_four(frame, x, top + row, pixels, count);
  }
}

KERNEL void paint_labels(KERNEL_PARAMETERS) {
  LOCAL u32 words[THREADS];
  LOCAL int labels[16 * THREADS];
  LOCAL int slots[8 * THREADS];
  OPEN_TILE(RegionParameters)
  const int column = tile_left(frame) / 32 + THREAD % TILE_WORDS;
  const int y = tile_top(frame) + THREAD / TILE_WORDS;
  const bool inside = column < words_across(frame) && y < frame->tiling.height;
  const u32 bits = words[THREAD] = inside ? *RESULT_AT(u32, 1, column, y) : 0;
  const Forest forest = image_forest(frame);
  const int runs = count_bits(run_starts(bits));
  for (int first = 0; first < runs; first += CLIMBERS) {
    int nodes[CLIMBERS];
    UNROLL
    for (int k = 0; k < CLIMBERS; ++k) {
      nodes[k] = first + k < runs ? (y * words_across(frame) + column) * 16 + first + k : -1;
    }
    while (step_up(forest, nodes, CLIMBERS)) {
    }
    UNROLL
    for (int k = 0; k < CLIMBERS; ++k) labels[(first + k) * THREADS + THREAD] = -nodes[k];
  }
  UNROLL
  for (int i = 0; i < 8; ++i) slots[i * THREADS + THREAD] = i == 4 || i == 5 ? 0x7fffffff : 0;
  BARRIER();
  paint_tile(frame, words, labels);
  measure_runs(frame, bits, labels + THREAD, parameters.capacity, slots);
  BARRIER();
  LOCAL_POINTER const int* slot = slots + THREAD;
  const Measures part = {slot[0],           slot[THREADS],     slot[2 * THREADS],
                         slot[3 * THREADS], slot[4 * THREADS], slot[5 * THREADS],
                         slot[6 * THREADS], slot[7 * THREADS]};
  if (part.label != 0) add_to_image(frame, part);
}
