// The sequential algorithm's answer in three steps, with a fixed amount of memory per candidate.
//
// 1. Each slot gets its shape and reach, and each chunk of slots the bounds of its reaches. Inputs
//    come in an order of some kind, so most chunks are far from each other.
// 2. Each candidate finds the better ones that it conflicts with. Its links name all those in its
//    own block of ranks, as bits, and a few of the best in earlier blocks.
// 3. One work-group settles the blocks in order. Where the few were all ruled out themselves and
//    there may be more, it compares the candidate with all that were kept.

#define SLICES (THREADS / CHUNK)
#define BLOCK_WORDS (RANK_BLOCK / 32)
// The words of links, after the bits.
#define FIRST_EARLIER BLOCK_WORDS
#define LAST_EARLIER (LINK_WORDS - 3)
#define LINKED_SLOT (LINK_WORDS - 2)  // with the top bit set if there are more
#define LINKED_POSITION (LINK_WORDS - 1)
#define EARLIER_LINKS (LAST_EARLIER - FIRST_EARLIER + 1)
#define NO_LINK 0xffffffffu

INLINE Bounds as_bounds(Quad quad) {
  const Bounds bounds = {bits_float(quad.x), bits_float(quad.y), bits_float(quad.z),
                         bits_float(quad.w)};
  return bounds;
}

INLINE Bounds load_bounds(Array a, int i) { return as_bounds(load_quad(words(a) + 4 * (i64)i)); }

INLINE void store_bounds(Array a, i64 i, Bounds b) {
  store_quad(words(a) + 4 * i, make_quad(float_bits(b.left), float_bits(b.top), float_bits(b.right),
                                         float_bits(b.bottom)));
}

INLINE Shape as_shape(Quad low, Quad high) {
  const Bounds first = as_bounds(low), second = as_bounds(high);
  const Shape shape = {
      {first.left, first.top, first.right, first.bottom, second.left, {second.top, second.right}},
      (int)high.w};
  return shape;
}

INLINE void store_shape(const SuppressArrays* a, int slot, Shape shape) {
  const Footprint f = shape.footprint;
  const Bounds second = {f.yaw, f.turn.cosine, f.turn.sine, bits_float(shape.label)};
  store_bounds(a->shapes, 2 * slot, upright(shape));
  store_bounds(a->shapes, 2 * slot + 1, second);
}

STRUCT(PlacingRoom) { float sides[THREADS][5]; };

INLINE void place_shapes(const SuppressArrays* a, const SuppressNumbers* n,
                         LOCAL_POINTER PlacingRoom* room, int groups) {
  const int count = *ints(a->candidates);
  const Rule rule = rule_of(a, n);
  for (int i = GROUP_X * THREADS + THREAD; i < n->capacity; i += groups * THREADS) {
    ints(a->indices)[i] = -1;
  }
  for (int first = GROUP_X * THREADS; first < count; first += groups * THREADS) {
    const int slot = first + THREAD;
    Bounds reach = no_bounds();
    if (slot < count) {
      const int position = ints(a->positions)[slot];
      const Shape shape = shape_at(a, n, position);
      store_shape(a, slot, shape);
      if (ints(a->ranks)[slot] < n->ranks && takes_part(a, n, position))
        reach = reach_of(rule, shape);
    }
    store_bounds(a->reaches, slot, reach);
    room->sides[THREAD][0] = reach.left, room->sides[THREAD][1] = reach.top;
    room->sides[THREAD][2] = -reach.right, room->sides[THREAD][3] = -reach.bottom;
    BARRIER();
    if (THREAD < 4 * SLICES) {
      const int side = THREAD % 4;
      float least = room->sides[THREAD / 4 * CHUNK][side];
      for (int i = 1; i < CHUNK; ++i)
        least = fmin(least, room->sides[THREAD / 4 * CHUNK + i][side]);
      floats(a->chunks)[first / CHUNK * 4 + THREAD] = side < 2 ? least : -least;
    }
    BARRIER();
  }
}

// Between writing a slice's own local memory and reading it. All threads must reach it.
#if PTX_ARCH >= 70
#define SLICE_BARRIER() asm volatile("bar.warp.sync -1;" ::: "memory")
#else
#define SLICE_BARRIER() BARRIER()
#endif

STRUCT(Rival) {
  Quad reach, shape[2];
  int rank;
};

STRUCT(LinkingRoom) {
  // A chunk for each slice.
  Quad reaches[THREADS], shapes[2][THREADS];
  int ranks[THREADS];
  int near[THREADS];  // chunks to look at
  int listed;
  u32 links[CHUNK][LINK_WORDS + 1];  // and how many conflicts lie in earlier blocks
};

INLINE void add_link(LOCAL_POINTER u32* links, int rank, u32 earlier) {
  if (earlier / RANK_BLOCK == rank / RANK_BLOCK) {
    atomic_or(links + earlier % RANK_BLOCK / 32, 1u << earlier % 32);
    return;
  }
  // Which of too many are named depends on the order of threads. No result does.
  atomic_min(links + FIRST_EARLIER + atomic_add(links + LINK_WORDS, 1u) % EARLIER_LINKS, earlier);
}

// A slot past the count reaches nothing.
INLINE void load_rival(const SuppressArrays* a, int slot, int count, Rival* rival) {
  const int used = min(slot, count - 1);
  rival->reach = load_quad(words(a->reaches) + 4 * (i64)slot);
  rival->shape[0] = load_quad(words(a->shapes) + 8 * (i64)used);
  rival->shape[1] = load_quad(words(a->shapes) + 8 * (i64)used + 4);
  rival->rank = ints(a->ranks)[used];
}

INLINE void link_chunk(Rule rule, LOCAL_POINTER LinkingRoom* room, const Rival* own) {
  const int others = THREAD / CHUNK * CHUNK;
  u32 close = 0;
  UNROLL
  for (int i = 0; i < CHUNK; ++i) {
    const bool better = room->ranks[others + i] < own->rank;
    if (better & meet(as_bounds(own->reach), as_bounds(room->reaches[others + i])))
      close |= 1u << i;
  }
  for (; close != 0; close &= close - 1) {
    const int other = others + lowest_bit(close);
    if (conflict(rule, as_shape(room->shapes[0][other], room->shapes[1][other]),
                 as_shape(own->shape[0], own->shape[1]))) {
      add_link(room->links[THREAD % CHUNK], own->rank, room->ranks[other]);
    }
  }
}

INLINE void link_conflicts(const SuppressArrays* a, const SuppressNumbers* n,
                           LOCAL_POINTER LinkingRoom* room, int groups) {
  const int count = *ints(a->candidates);
  const int chunks = (count + CHUNK - 1) / CHUNK;
  const Rule rule = rule_of(a, n);
  const int lane = THREAD % CHUNK, slice = THREAD / CHUNK;
  LOCAL_POINTER u32* links = room->links[lane];
  for (int chunk = GROUP_X; chunk < chunks; chunk += groups) {
    const int slot = chunk * CHUNK + lane;
    Rival own, next;
    load_rival(a, slot, count, &own);
    const int position = ints(a->positions)[min(slot, count - 1)];
    const Bounds whole = load_bounds(a->chunks, chunk);
    NO_UNROLL
    for (int k = slice; k <= LINK_WORDS; k += SLICES)
      links[k] = k < FIRST_EARLIER || k == LINK_WORDS ? 0 : NO_LINK;
    if (THREAD == 0) room->listed = 0;
    BARRIER();
    int done = 0;
    for (int first = 0; first < chunks; first += THREADS) {
      if (first + THREAD < chunks && meet(whole, load_bounds(a->chunks, first + THREAD))) {
        room->near[atomic_add(&room->listed, 1) - done] = first + THREAD;
      }
      BARRIER();
      const int listed = room->listed - done;
      done += listed;
      if (slice < listed) load_rival(a, room->near[slice] * CHUNK + lane, count, &next);
      for (int round = 0; round < listed; round += SLICES) {
        const int task = round + slice;
        if (task < listed) {
          room->reaches[THREAD] = next.reach, room->ranks[THREAD] = next.rank;
          room->shapes[0][THREAD] = next.shape[0], room->shapes[1][THREAD] = next.shape[1];
        }
        SLICE_BARRIER();
        if (task + SLICES < listed)
          load_rival(a, room->near[task + SLICES] * CHUNK + lane, count, &next);
        if (task < listed) link_chunk(rule, room, &own);
        SLICE_BARRIER();
      }
      BARRIER();
    }
    if (slice < LINK_WORDS / 4 && slot < count && own.rank < n->ranks) {
      Quad quad = make_quad(links[4 * slice], links[4 * slice + 1], links[4 * slice + 2],
                            links[4 * slice + 3]);
      if (slice == LINKED_SLOT / 4) {
        quad.z = slot | (links[LINK_WORDS] > EARLIER_LINKS ? 0x80000000 : 0);
        quad.w = takes_part(a, n, position) ? position : -1;
      }
      store_quad(words(a->links) + (i64)own.rank * LINK_WORDS + 4 * slice, quad);
    }
    BARRIER();
  }
}
