// The last step of kernels/boxes/suppress.h: one work-group settles the blocks of ranks in order.

// Whether these first ranks were kept is at hand in local memory.
#define NEAR_RANKS 32768

STRUCT(SettlingRoom) {
  // For even and odd rounds: a bit for each thread that is kept, and for each that is still open.
  u32 votes[2][2][BLOCK_WORDS];
  u32 kept_bits[NEAR_RANKS / 32];
  // The threads in doubt, which are open and have conflicts that their links do not name.
  Quad reaches[THREADS], shapes[2][THREADS];
  u32 ruled_out[THREADS];
  int doubts;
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

// Whether a candidate's links rule it out, whatever happens in its own block.
INLINE bool is_beaten(const SuppressArrays* a, const SuppressNumbers* n,
                      LOCAL_POINTER SettlingRoom* room, const u32* links, int first) {
  u32 out = links[LINKED_POSITION] >> 31;
  if (n->greedy == 0) {
    out |= links[FIRST_EARLIER] != NO_LINK;
    UNROLL
    for (int k = 0; k < BLOCK_WORDS; ++k) out |= links[k];
  }
  UNROLL
  for (int k = FIRST_EARLIER; k <= LAST_EARLIER; ++k) {
    const u32 near = links[k] < NEAR_RANKS;
    out |= room->kept_bits[near != 0 ? links[k] / 32 : 0] >> links[k] % 32 & near;
  }
  if (first > NEAR_RANKS) {
    UNROLL
    for (int k = FIRST_EARLIER; k <= LAST_EARLIER; ++k) {
      const u32 used = links[k] != NO_LINK;
      out |= words(a->kept_bits)[used != 0 ? links[k] / 32 : 0] >> links[k] % 32 & used;
    }
  }
  return out != 0;
}

// Compares the threads in doubt with the `kept` candidates of earlier blocks.
INLINE void clear_doubts(const SuppressArrays* a, Rule rule, LOCAL_POINTER SettlingRoom* room,
                         int doubts, int kept, int count) {
  // Where few were kept, threads share the doubts too.
  const int shift = kept > THREADS / 2 ? 0 : kept > THREADS / 4 ? 1 : 2;
  for (int i = THREAD; i < kept << shift; i += THREADS) {
    Rival better;
    load_rival(a, ints(a->kept_slots)[i >> shift], count, &better);
    for (int first = i & (1 << shift) - 1; first < doubts; first += 8 << shift) {
      u32 close = 0;
      if (rule.measure == UPRIGHT_IOU) {
        UNROLL
        for (int k = 0; k < 8; ++k) {
          const Bounds box = as_bounds(room->shapes[0][min(first + (k << shift), doubts - 1)]);
          if (nearly_conflict(rule, as_bounds(better.shape[0]), box)) close |= 1u << k;
        }
      } else {
        UNROLL
        for (int k = 0; k < 8; ++k) {
          const Bounds reach = as_bounds(room->reaches[min(first + (k << shift), doubts - 1)]);
          if (meet(as_bounds(better.reach), reach)) close |= 1u << k;
        }
      }
      for (; close != 0; close &= close - 1) {
        const int doubt = min(first + (lowest_bit(close) << shift), doubts - 1);
        if (conflict(rule, as_shape(better.shape[0], better.shape[1]),
                     as_shape(room->shapes[0][doubt], room->shapes[1][doubt]))) {
          atomic_or(room->ruled_out + doubt, 1u);
        }
      }
    }
  }
}

INLINE void settle_blocks(const SuppressArrays* a, const SuppressNumbers* n,
                          LOCAL_POINTER SettlingRoom* room, int groups) {
  const int candidates = *ints(a->candidates), count = min(candidates, n->ranks);
  const Rule rule = rule_of(a, n);
  u32 links[LINK_WORDS], ahead[LINK_WORDS];
  load_links(a, THREAD, count, ahead);
  if (THREAD == 0) room->doubts = 0;
  BARRIER();
  int found = 0, past_doubts = 0;
  for (int first = 0; first < count; first += RANK_BLOCK) {
    UNROLL
    for (int k = 0; k < LINK_WORDS; ++k) links[k] = ahead[k];
    load_links(a, first + RANK_BLOCK + THREAD, count, ahead);
    const int slot = links[LINKED_SLOT] & 0x7fffffff;
    bool open = !is_beaten(a, n, room, links, first);
    int doubt = -1;
    if (open && slot != links[LINKED_SLOT]) {
      Rival own;
      load_rival(a, slot, candidates, &own);
      doubt = atomic_add(&room->doubts, 1) - past_doubts;
      room->reaches[doubt] = own.reach, room->ruled_out[doubt] = 0;
      room->shapes[0][doubt] = own.shape[0], room->shapes[1][doubt] = own.shape[1];
    }
    u32 rivals = 0;
    UNROLL
    for (int k = 0; k < BLOCK_WORDS; ++k) rivals |= links[k];
    bool kept = open & (doubt < 0) & (rivals == 0);
    open &= !kept;

    // Doubts are cleared in the first round. Each later one settles the best open candidate at
    // least, and usually most of them.
    u32 kept_bits[BLOCK_WORDS];
    for (u32 round = 0, any_open = 1; any_open != 0; ++round) {
      vote(kept, room->votes[round & 1][0], room->ballots[0]);
      vote(open, room->votes[round & 1][1], room->ballots[1]);
      BARRIER();
      const int doubts = room->doubts - past_doubts;
      past_doubts += doubts;
      if (doubts != 0) clear_doubts(a, rule, room, doubts, found, candidates);
      u32 beaten = doubt >= 0 && round != 0 ? room->ruled_out[doubt] : 0;
      u32 waits = doubt >= 0 && round == 0;
      any_open = 0;
      UNROLL
      for (int k = 0; k < BLOCK_WORDS; ++k) {
        kept_bits[k] = room->votes[round & 1][0][k];
        beaten |= links[k] & kept_bits[k];
        waits |= links[k] & room->votes[round & 1][1][k];
        any_open |= room->votes[round & 1][1][k];
      }
      kept |= open & ((beaten | waits) == 0);
      open &= (beaten == 0) & (waits != 0);
    }

    int place = found;
    u32 own_word = 0;
    UNROLL
    for (int k = 0; k < BLOCK_WORDS; ++k) {
      if (k < THREAD / 32) place += count_bits(kept_bits[k]);
      own_word |= k == THREAD / 32 ? kept_bits[k] : 0;
      found += count_bits(kept_bits[k]);
    }
    place += count_bits(own_word & (1u << THREAD % 32) - 1);
    if (THREAD % 32 == 0) {
      words(a->kept_bits)[(first + THREAD) / 32] = own_word;
      if (first < NEAR_RANKS) room->kept_bits[(first + THREAD) / 32] = own_word;
    }
    if (kept) ints(a->kept_slots)[place] = slot;
    if (kept && place < n->capacity) ints(a->indices)[place] = links[LINKED_POSITION];
    GLOBAL_BARRIER();
  }
  if (THREAD == 0) *ints(a->count) = min(found, n->capacity), *ints(a->found) = found;
}
