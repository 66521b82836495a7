// The sequential algorithm's answer in three steps, with a fixed amount of memory per candidate.
//
// 1. Each slot gets its shape and reach, and each chunk of slots the bounds of its reaches. Inputs
//    come in an order of some kind, so most chunks are far from each other.
// 2. Each candidate finds the better ones that it conflicts with. Its links name all those in its
//    own block of ranks, as bits, and the best few of those in earlier blocks.
// 3. One work-group settles the blocks in order. Where the few were all ruled out themselves and
//    there may be more, it compares the candidate with all that were kept.

#define SLICES (THREADS / CHUNK)
#define BLOCK_WORDS (RANK_BLOCK / 32)
// The words of links, after the bits.
#define FIRST_EARLIER BLOCK_WORDS
#define LAST_EARLIER (LINK_WORDS - 3)
#define LINKED_SLOT (LINK_WORDS - 2)
#define LINKED_POSITION (LINK_WORDS - 1)
#define NO_LINK 0xffffffffu

INLINE Bounds load_bounds(Array a, int i) {
  const Quad quad = load_quad(words(a) + 4 * (i64)i);
  const Bounds bounds = {bits_float(quad.x), bits_float(quad.y), bits_float(quad.z),
                         bits_float(quad.w)};
  return bounds;
}

INLINE void store_bounds(Array a, i64 i, Bounds b) {
  store_quad(words(a) + 4 * i, make_quad(float_bits(b.left), float_bits(b.top), float_bits(b.right),
                                         float_bits(b.bottom)));
}

INLINE Shape load_shape(const SuppressArrays* a, int slot) {
  const Bounds first = load_bounds(a->shapes, 2 * slot),
               second = load_bounds(a->shapes, 2 * slot + 1);
  const Shape shape = {
      {first.left, first.top, first.right, first.bottom, second.left, {second.top, second.right}},
      (int)float_bits(second.bottom)};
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

STRUCT(LinkingRoom) {
  int near[THREADS];  // chunks to look at
  int listed;
  u32 links[CHUNK][LINK_WORDS + 1];
};

INLINE void add_link(LOCAL_POINTER u32* links, int rank, u32 earlier) {
  if (earlier / RANK_BLOCK == rank / RANK_BLOCK) {
    atomic_or(links + earlier % RANK_BLOCK / 32, 1u << earlier % 32);
    return;
  }
  // In whatever order threads come, the least ranks end up here, sorted.
  for (int k = FIRST_EARLIER; k <= LAST_EARLIER && earlier != NO_LINK; ++k) {
    earlier = max(atomic_min(links + k, earlier), earlier);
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
    const int slot = min(chunk * CHUNK + lane, count - 1);
    const int rank = ints(a->ranks)[slot];
    const int position = ints(a->positions)[slot];
    const Shape shape = load_shape(a, slot);
    const Bounds reach = load_bounds(a->reaches, chunk * CHUNK + lane);
    const Bounds whole = load_bounds(a->chunks, chunk);
    for (int k = slice; k < LINK_WORDS; k += SLICES) links[k] = k < FIRST_EARLIER ? 0 : NO_LINK;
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
      // With few chunks near, slices share them, to keep the longest wait short.
      const int parts = listed <= SLICES / 2 ? 4 : 1;
      for (int task = slice; task < listed * parts; task += SLICES) {
        const int others = room->near[task / parts] * CHUNK + task % parts * (CHUNK / 4);
        u32 close = 0;
        for (int part = 0; part < CHUNK / parts; part += CHUNK / 4) {
          u32 bits = 0;
          UNROLL
          for (int i = 0; i < CHUNK / 4; ++i) {
            if (meet(reach, load_bounds(a->reaches, others + part + i))) bits |= 1u << i;
          }
          close |= bits << part;
        }
        for (; close != 0; close &= close - 1) {
          const int other = others + lowest_bit(close);
          const int earlier = ints(a->ranks)[other];
          const Shape better = load_shape(a, other);
          if (earlier < rank && conflict(rule, better, shape)) add_link(links, rank, earlier);
        }
      }
      BARRIER();
    }
    if (slice < LINK_WORDS / 4 && chunk * CHUNK + lane < count && rank < n->ranks) {
      Quad quad = make_quad(links[4 * slice], links[4 * slice + 1], links[4 * slice + 2],
                            links[4 * slice + 3]);
      if (slice == LINKED_SLOT / 4)
        quad.z = slot, quad.w = takes_part(a, n, position) ? position : -1;
      store_quad(words(a->links) + (i64)rank * LINK_WORDS + 4 * slice, quad);
    }
    BARRIER();
  }
}

STRUCT(SettlingRoom) {
  // For even and odd rounds: a bit for each thread that is kept, and for each that is still open.
  u32 votes[2][2][BLOCK_WORDS];
  u32 doubts[BLOCK_WORDS];
  int slots[THREADS];
  u32 ruled_out[THREADS];
  u8 ballots[2][THREADS];
};

// Sets a bit of `words` for each thread that says yes, by the next barrier. All must call it.
INLINE void vote(bool yes, LOCAL_POINTER u32* words, LOCAL_POINTER u8* ballots) {
#if PTX_ARCH >= 70
  u32 bits;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }"
               : "=r"(bits)
               : "r"((u32)yes));
  if (THREAD % 32 == 0) words[THREAD / 32] = bits;
#else
  ballots[THREAD] = yes;
  BARRIER();
  if (THREAD < BLOCK_WORDS) {
    u32 bits = 0;
    for (int i = 0; i < 32; ++i) bits |= (u32)ballots[32 * THREAD + i] << i;
    words[THREAD] = bits;
  }
#endif
}

INLINE void load_links(const SuppressArrays* a, int rank, int count, u32* links) {
  UNROLL
  for (int k = 0; k < LINK_WORDS; k += 4) {
    Quad quad = make_quad(NO_LINK, NO_LINK, NO_LINK, NO_LINK);
    if (rank < count) quad = load_quad(words(a->links) + (i64)rank * LINK_WORDS + k);
    links[k] = quad.x, links[k + 1] = quad.y, links[k + 2] = quad.z, links[k + 3] = quad.w;
  }
}

// Compares the threads in doubt with the `kept` candidates of earlier blocks.
INLINE void clear_doubts(const SuppressArrays* a, Rule rule, LOCAL_POINTER SettlingRoom* room,
                         int kept) {
  u32 any = 0;
  UNROLL
  for (int k = 0; k < BLOCK_WORDS; ++k) any |= room->doubts[k];
  for (int i = THREAD; i < (any != 0 ? kept : 0); i += THREADS) {
    const int better = ints(a->kept_slots)[i];
    const Bounds reach = load_bounds(a->reaches, better);
    const Shape shape = load_shape(a, better);
    NO_UNROLL
    for (int k = 0; k < BLOCK_WORDS; ++k) {
      for (u32 bits = room->doubts[k]; bits != 0; bits &= bits - 1) {
        const int thread = 32 * k + lowest_bit(bits), slot = room->slots[thread];
        if (meet(reach, load_bounds(a->reaches, slot)) &&
            conflict(rule, shape, load_shape(a, slot)))
          atomic_or(room->ruled_out + thread, 1u);
      }
    }
  }
}

INLINE void settle_blocks(const SuppressArrays* a, const SuppressNumbers* n,
                          LOCAL_POINTER SettlingRoom* room, int groups) {
  const int count = min(*ints(a->candidates), n->ranks);
  const Rule rule = rule_of(a, n);
  u32 links[LINK_WORDS], ahead[LINK_WORDS];
  load_links(a, THREAD, count, ahead);
  int found = 0;
  for (int first = 0; first < count; first += RANK_BLOCK) {
    UNROLL
    for (int k = 0; k < LINK_WORDS; ++k) links[k] = ahead[k];
    load_links(a, first + RANK_BLOCK + THREAD, count, ahead);
    u32 out = links[LINKED_POSITION] >> 31;
    UNROLL
    for (int k = FIRST_EARLIER; k <= LAST_EARLIER; ++k) {
      if (links[k] != NO_LINK) out |= words(a->kept_bits)[links[k] / 32] >> links[k] % 32 & 1;
    }
    if (n->greedy == 0) {
      out |= links[FIRST_EARLIER] != NO_LINK;
      UNROLL
      for (int k = 0; k < BLOCK_WORDS; ++k) out |= links[k];
    }
    room->slots[THREAD] = links[LINKED_SLOT];
    room->ruled_out[THREAD] = out;
    vote(out == 0 && links[LAST_EARLIER] != NO_LINK, room->doubts, room->ballots[0]);
    BARRIER();
    clear_doubts(a, rule, room, found);
    BARRIER();

    // Each round settles the best open candidate at least, and usually most of them.
    bool open = room->ruled_out[THREAD] == 0, kept = false;
    u32 kept_bits[BLOCK_WORDS];
    for (u32 round = 0, any_open = 1; any_open != 0; round ^= 1) {
      vote(kept, room->votes[round][0], room->ballots[0]);
      vote(open, room->votes[round][1], room->ballots[1]);
      BARRIER();
      u32 beaten = 0, waits = 0;
      any_open = 0;
      UNROLL
      for (int k = 0; k < BLOCK_WORDS; ++k) {
        kept_bits[k] = room->votes[round][0][k];
        beaten |= links[k] & kept_bits[k];
        waits |= links[k] & room->votes[round][1][k];
        any_open |= room->votes[round][1][k];
      }
      kept |= open & ((beaten | waits) == 0);
      open &= (beaten == 0) & (waits != 0);
    }

    int place = found;
    UNROLL
    for (int k = 0; k < BLOCK_WORDS; ++k) {
      const u32 before = k < THREAD / 32 ? ~0u : k == THREAD / 32 ? (1u << THREAD % 32) - 1 : 0;
      place += count_bits(kept_bits[k] & before);
      found += count_bits(kept_bits[k]);
      if (THREAD == 0) words(a->kept_bits)[first / 32 + k] = kept_bits[k];
    }
    if (kept) ints(a->kept_slots)[place] = links[LINKED_SLOT];
    if (kept && place < n->capacity) ints(a->indices)[place] = links[LINKED_POSITION];
    GLOBAL_BARRIER();
  }
  if (THREAD == 0) *ints(a->count) = min(found, n->capacity), *ints(a->found) = found;
}
