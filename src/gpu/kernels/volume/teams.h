// A TEAM of threads shares a part of a line. If ADJACENT, they are adjacent threads.

#define TEAMS (THREADS / TEAM)
#define LOWEST bits_float(0xff800000u)

// The greatest of some elements, and their sum relative to it or else its position.
STRUCT(Tally) {
  float top;
  float other;
};

// What a merge finds.
#define TOP 0
#define SUM 1
#define FIRST_GREATEST 2

INLINE Tally merged(Tally a, Tally b, int what) {
  if (what == TOP) a.top = fmax(a.top, b.top);
  if (what == SUM) a.other += b.other;
  if (what == FIRST_GREATEST &&
      (b.other < a.other ? !is_greater(a.top, b.top) : is_greater(b.top, a.top))) {
    a.top = b.top, a.other = b.other;
  }
  return a;
}

#define SHUFFLES (PTX_ARCH && ADJACENT)
#define SHARED_FLOATS (TEAM == 1 || SHUFFLES ? 1 : 2 * THREADS)

STRUCT(Member) {
  int team;
  int lane;
  LOCAL_POINTER float* shared;
};

INLINE Member member_of(LOCAL_POINTER float* shared) {
  const u32 thread = THREAD;
  const Member member = {(int)(ADJACENT ? thread / TEAM : thread % TEAMS),
                         (int)(ADJACENT ? thread % TEAM : thread / TEAMS), shared};
  return member;
}

#if SHUFFLES
INLINE float from_lane(float value, int distance) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(distance));
  return value;
}
#endif

INLINE int thread_of(Member member, int lane) {
  return ADJACENT ? member.team * TEAM + lane : lane * TEAMS + member.team;
}

INLINE void share_tally(Member member, int lane, Tally own, int what) {
  if (what != SUM) member.shared[thread_of(member, lane)] = own.top;
  if (what != TOP) member.shared[THREADS + thread_of(member, lane)] = own.other;
}

INLINE Tally shared_tally(Member member, int lane, Tally own, int what) {
  if (what != SUM) own.top = member.shared[thread_of(member, lane)];
  if (what != TOP) own.other = member.shared[THREADS + thread_of(member, lane)];
  return own;
}

// All threads of the work-group call this. Each gets its team's top or sum, but only lane 0 the
// first greatest. Tops and sums have their own local memory, which is free again if they take
// turns.
INLINE Tally merge_team(Member member, Tally own, int what) {
#if SHUFFLES
  UNROLL
  for (int distance = TEAM / 2; distance > 0; distance /= 2) {
    const Tally other = {what == SUM ? 0.0f : from_lane(own.top, distance),
                         what == TOP ? 0.0f : from_lane(own.other, distance)};
    own = merged(own, other, what);
  }
#elif TEAM > 1
  // One member of a large team merges for all, which is worth a second barrier.
  const bool alone = TEAM >= 16;
  share_tally(member, member.lane, own, what);
  BARRIER();
  if (!alone || member.lane == 0) {
    Tally all[TEAM];
    UNROLL
    for (int j = 0; j < TEAM; ++j) all[j] = shared_tally(member, j, own, what);
    UNROLL
    for (int j = TEAM - 1; j > 0; --j) {
      const int lower = j - (j >= 16 ? 16 : j >= 8 ? 8 : j >= 4 ? 4 : j >= 2 ? 2 : 1);
      all[lower] = merged(all[lower], all[j], what);
    }
    own = all[0];
    if (alone && what != FIRST_GREATEST) share_tally(member, 0, own, what);
  }
  if (alone && what != FIRST_GREATEST) {
    BARRIER();
    own = shared_tally(member, 0, own, what);
  }
#endif
  return own;
}
