// Joins the runs within each tile, in local memory.
#define HALO_PITCH (TILE_WORDS + 2)
#define HALO_WORDS (HALO_PITCH * (REGION_TILE_HEIGHT + 2))

// Both a thread's runs and those of neighbouring threads lie in different banks.
#define TILE_STRIDE (GROUP_WORDS + 5)

STRUCT(TileRoom) {
  u32 halo[HALO_WORDS];  // the tile's words, with zeros around them
  int parents[16 * TILE_STRIDE];
  int link_count;
  int most_runs;
  u16 links[MOST_LINKS];
};

INLINE LOCAL_POINTER u32* word_of(LOCAL_POINTER TileRoom* room, u32 thread) {
  return room->halo + (thread / TILE_WORDS + 1) * HALO_PITCH + thread % TILE_WORDS + 1;
}

INLINE u32 read_bits(const Frame* frame, int left, int y) {
  u32 bits = 0;
  const int count = min(frame->tiling.width - left, 32);
  if (count < 32) {
    NO_UNROLL
    for (int i = 0; i < count; ++i) {
      u32 sample;
      read_source(frame, left + i, y, &sample);
      bits |= (sample != 0 ? 1u : 0u) << i;
    }
    return bits;
  }
  UNROLL
  for (int x = 0; x < 32; x += SPAN) {
    u32 words[SPAN_WORDS];
    read_source_words(frame, left + x, y, FORMAT(UINT8, 1, DENSE, 0, 0, 1), words);
    UNROLL
    for (int i = 0; i < SPAN / 4; ++i) {
      const u32 nonzero = (((words[i] & 0x7f7f7f7f) + 0x7f7f7f7f) | words[i]) & 0x80808080;
      bits |= nonzero * 0x00204081 >> 28 << (x + 4 * i);
    }
  }
  return bits;
}

// The node at `bit` of the word `rows` below a thread's. The bit may be -1 or 32.
INLINE int tile_node(LOCAL_POINTER TileRoom* room, int thread, int bit, int rows) {
  const int across = bit >> 5;
  return (thread + rows * TILE_WORDS + across) * 16 +
         run_number(word_of(room, thread)[rows * HALO_PITCH + across], bit & 31);
}

// Links are listed as a thread, a bit, and a way: 0 to 2 into the row above, or 3 to the left.
INLINE void follow_link(Forest forest, LOCAL_POINTER TileRoom* room, u32 link) {
  const int bit = link / 4 % 32;
  const int way = link % 4;
  const int node = tile_node(room, link / 128, bit, 0);
  const int other = tile_node(room, link / 128, bit + (way == 3 ? -1 : way - 1), way == 3 ? 0 : -1);
  unite(forest, node, other);
}

// A few words have most of the links, so they are listed, for all threads to share. Those that do
// not fit are followed at once.
INLINE void list_links(Forest forest, LOCAL_POINTER TileRoom* room, bool diagonals) {
  LOCAL_POINTER const u32* word = word_of(room, THREAD);
  LOCAL_POINTER const u32* above = word - HALO_PITCH;
  const Line own = line_along(word[-1], word[0], word[1]);
  Line up = links_between(own, line_along(above[-1], above[0], above[1]), diagonals);
  const int left = own.here & own.before & 1;
  const int count = count_links(up) + left;
  const int first = atomic_add(&room->link_count, count);
  NO_UNROLL
  for (int i = 0, along = 2; i < count; ++i) {
    const int bit = i < left ? 0 : take_link(&up, &along);
    const u32 link = THREAD * 128 + bit * 4 + along + 1;
    if (first + i < MOST_LINKS) {
      room->links[first + i] = (u16)link;
    } else {
      follow_link(forest, room, link);
    }
  }
}

INLINE int image_node(const Frame* frame, u32 node) {
  const u32 in_row = 16 * TILE_WORDS;
  return (tile_top(frame) + node / in_row) * 16 * words_across(frame) + tile_left(frame) / 2 +
         node % in_row;
}

// Makes each run's parent in the image's forest its root in the tile. All threads write as many,
// since reading part of a fresh cache sector would wait for the rest to come from memory.
INLINE void store_roots(const Frame* frame, Forest forest, int runs, int most_runs) {
  const int stride = words_across(frame) * frame->tiling.height;
  GLOBAL int* to = RESULT_AT(int, 2, 0, 0) + image_node(frame, OWN_WORD * 16) / 16;
  NO_UNROLL
  for (int k = FIRST_RUN; in_any_lane(k < most_runs); k += SHARERS) {
    if (k >= most_runs) continue;
    to[k * stride] = k < runs ? image_node(frame, find_root(forest, OWN_WORD * 16 + k)) : -1;
  }
}

KERNEL void link_tiles(KERNEL_PARAMETERS) {
  LOCAL TileRoom room;
  OPEN_TILE(RegionParameters)
  const int column = tile_left(frame) / 32 + THREAD % TILE_WORDS;
  const int y = tile_top(frame) + OWN_WORD / TILE_WORDS;
  const bool inside = column < words_across(frame) && y < frame->tiling.height;
  LOCAL_POINTER u32* word = word_of(&room, OWN_WORD);
  const u32 bits = inside && FIRST_RUN == 0 ? read_bits(frame, 32 * column, y) : 0;
  UNROLL
  for (int first = 0; first < HALO_WORDS; first += THREADS) {
    if (first + THREAD < HALO_WORDS) room.halo[first + THREAD] = 0;
  }
  if (THREAD == 0) room.link_count = room.most_runs = 0;
  BARRIER();

  if (FIRST_RUN == 0) *word = bits;
  const Forest forest = {room.parents, TILE_STRIDE};
  const int own_runs = count_bits(run_starts(bits));
  for (int node = THREAD * 16; node < THREAD * 16 + own_runs; ++node)
    *parent_of(forest, node) = node;
  BARRIER();
  const int runs = count_bits(run_starts(*word));
  atomic_max(&room.most_runs, runs);
  if (bits != 0) list_links(forest, &room, parameters.diagonals != 0);
  BARRIER();
  NO_UNROLL
  for (int i = THREAD, count = min(room.link_count, MOST_LINKS); in_any_lane(i < count);
       i += THREADS) {
    if (i < count) follow_link(forest, &room, room.links[i]);
  }
  BARRIER();
  store_roots(frame, forest, runs, inside ? room.most_runs : 0);
  if (inside && FIRST_RUN == 0) *RESULT_AT(u32, 1, column, y) = bits;
}
