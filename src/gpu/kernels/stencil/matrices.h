// A separable sum of bytes whose weights are bytes, as products with two banded matrices. Each 32
// threads walk down 16 columns, 32 rows at a step. A step's sums across stay in their registers,
// split into high and low bytes, for the DOWN steps in which they go down.
//
// The constants are pieces of the bands, a quad for each of 32 threads: two for each step down, and
// then ACROSS. gpu/stencil/bands.cpp puts their rows and columns in the order that spares the
// threads any exchange. The window reaches into DOWN_HALVES blocks of 16 rows.
//
// Rows of PITCH bytes are staged a BATCH of steps at a time, into two planes in turn.
#define LANE (THREAD % 32)
#define DOWN (DOWN_HALVES / 2 + 1)
// The band's last step may end in zeros past a row.
#define PLANE_BYTES (32 * BATCH * PITCH + 32)
#define RESULT_PITCH (TILE_ELEMENTS + 16)
// A wider band across does not stay in registers.
#define KEPT (ACROSS <= 3 ? ACROSS : 0)
// Each of the portable product's barriers is slow to compile.
#if PTX_ARCH >= 80
#define UNROLL_PRODUCTS UNROLL
#else
#define UNROLL_PRODUCTS NO_UNROLL
#endif

// Adds the products of a matrix of 16x32 bytes with four of 32x8. They are spread over each 32
// threads as PTX's mma.m16n8k32 has them. The whole work-group must call it.
INLINE void add_products(u32 sums[][4], Quad left, u32 rights[][2], Local exchange) {
#if PTX_ARCH >= 80
  UNROLL
  for (int i = 0; i < 4; ++i) {
    asm volatile(
        "mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+r"(sums[i][0]), "+r"(sums[i][1]), "+r"(sums[i][2]), "+r"(sums[i][3])
        : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(rights[i][0]), "r"(rights[i][1]));
  }
#else
  LOCAL_POINTER u32* words = (LOCAL_POINTER u32*)exchange + 12 * (THREAD - LANE);
  LOCAL_POINTER u32* own = words + 12 * LANE;
  own[0] = left.x, own[1] = left.y, own[2] = left.z, own[3] = left.w;
  UNROLL
  for (int i = 0; i < 8; ++i) own[4 + i] = rights[i / 2][i % 2];
  BARRIER();
  NO_UNROLL
  for (int k = 0; k < 8; ++k) {
    UNROLL
    for (int i = 0; i < 16; ++i) {
      const u32 row = words[12 * (LANE / 4 * 4 + k / 2) + k % 2 * 2 + i % 4 / 2];
      const u32 column = words[12 * (LANE % 4 * 8 + i % 2 * 4 + k / 2) + 4 + i / 4 * 2 + k % 2];
      sums[i / 4][i % 4] = dot_bytes(row, column, false, sums[i / 4][i % 4]);
    }
  }
  BARRIER();
#endif
}

// Gives the low and the high bytes of the sums in each half of the columns.
INLINE void multiply_across(u32 bytes[][2], Local pixels, const Quad* kept, GLOBAL const Quad* band,
                            Local exchange) {
  u32 sums[4][4] = {{0}};
  UNROLL_PRODUCTS
  for (int step = 0; step < ACROSS; ++step) {
    u32 rights[4][2];
    UNROLL
    for (int i = 0; i < 4; ++i) load_local(rights[i], pixels + (8 * i * PITCH + 32 * step), 8, 8);
    add_products(sums, step < KEPT ? kept[step] : band[32 * step], rights, exchange);
  }
  UNROLL
  for (int i = 0; i < 4; ++i) {
    const u32* upper = sums[i % 2 * 2] + i / 2 * 2;
    const u32* lower = sums[i % 2 * 2 + 1] + i / 2 * 2;
    const u32 first = upper[0] + upper[1] * 0x10000;
    const u32 second = lower[0] + lower[1] * 0x10000;
    bytes[i / 2 * 2][i % 2] = pick_bytes(first, second, 0x6420);
    bytes[i / 2 * 2 + 1][i % 2] = pick_bytes(first, second, 0x7531);
  }
}

// Makes the thread's four columns in four rows, 8 apart.
INLINE void multiply_down(u32 ring[][4][2], const Quad* band, const int* parameters, Local to,
                          Local exchange) {
  UNROLL_PRODUCTS
  for (int block = 0; block < 2; ++block) {
    u32 sums[4][4] = {{0}};
    UNROLL_PRODUCTS
    for (int step = 0; 2 * step < DOWN_HALVES + block; ++step)
      add_products(sums, band[2 * step + block], ring[step], exchange);
    UNROLL
    for (int y = 0; y < 2; ++y) {
      u32 four[4];
      UNROLL
      for (int x = 0; x < 4; ++x)
        four[x] = sums[x / 2 * 2][2 * y + x % 2] + 256 * sums[x / 2 * 2 + 1][2 * y + x % 2];
      store_local_element(finish_bytes(four, parameters, FINISH, IN_WORDS, false),
                          to + (16 * block + 8 * y) * RESULT_PITCH, 4);
    }
  }
}

KERNEL void matrices(KERNEL_PARAMETERS) {
  OPEN_TILE
  LOCAL Quad exchange[PTX_ARCH >= 80 ? 1 : 3 * THREADS];
  fetch_first_tile(&frame, &arguments, tile);
  const Aperture window = window_of(parameters);
  GLOBAL const Quad* bands = tables + window.constants / 4 + LANE;
  Quad kept[2 * DOWN + KEPT + 1];
  UNROLL
  for (int i = 0; i < 2 * DOWN + KEPT; ++i) kept[i] = bands[32 * i];
  const Plane results = {arena + 2 * PLANE_BYTES, RESULT_PITCH};
  const int column = THREAD / 32 * 16;
  const int rows = tile.height == 0 ? 0 : tile.height + window.height - 1;
  Region region = region_of(arena, PITCH, tile, -window.left, -window.top, window.width);
  const int start =
      (region.first - region.origin) / 8 * 8 + column + LANE / 4 * PITCH + LANE % 4 * 8;
  u32 ring[DOWN - 1 + BATCH][4][2] = {{{0}}};
  begin_kernel();

  // `y` is the first row of results that a batch completes, while the next one is on its way.
  const int lag = 32 * (DOWN - 1);
  NO_UNROLL
  for (int y = -lag - 32 * BATCH, turn = 0; y < tile.height; y += 32 * BATCH, turn ^= 1) {
    const int next = y + lag + 32 * BATCH;
    const int next_rows = max(min(rows - next, 32 * BATCH), 0);
    region.plane.origin = arena + turn * PLANE_BYTES;
    region.y = tile.y - window.top + next;
    start_region(&frame, parameters, region, UNITS, next_rows, 32 * BATCH);
    if (next == 0) fetch_later_tile(&frame, &arguments);
    UNROLL_PRODUCTS
    for (int step = 0; step < BATCH; ++step) {
      const int row = y + 32 * step;
      if (next == 0 || row >= tile.height) break;
      multiply_across(ring[DOWN - 1 + step],
                      arena + ((turn ^ 1) * PLANE_BYTES + 32 * step * PITCH + start),
                      kept + 2 * DOWN, bands + 64 * DOWN, (Local)exchange);
      if (PTX_ARCH && row < 0) continue;
      multiply_down(ring + step, kept, parameters,
                    element_at(results, 1, column + LANE % 4 * 4, 32 * step + LANE / 4),
                    (Local)exchange);
    }
    UNROLL
    for (int i = 0; i < 8 * DOWN - 8; ++i)
      ring[i / 8][i / 2 % 4][i % 2] = ring[i / 8 + BATCH][i / 2 % 4][i % 2];
    const int first = max(y, 0);
    const Tile done = {tile.x, tile.y + first, tile.width,
                       max(min(y + 32 * BATCH, tile.height) - first, 0)};
    const Plane made = {element_at(results, 1, 0, first - y), RESULT_PITCH};
    write_tile(&frame, done, made);
    end_region(&frame, parameters, region, next_rows, false);
  }
}
