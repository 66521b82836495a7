// The lines pattern. Each thread of a team (teams.h) keeps up to KEEP elements of a part. If lines
// are PARTED, the parts' tallies pass through local memory or, from one PASS to the next, through
// the tables.
//
// Where lines are short and packed, those of a work-group move as one piece through local memory:
// operand 0 with STAGE_SOURCE, and the output with STAGE_RESULT.

#define WHOLE 0
#define TALLY 1
#define FINISH 2

#define QUADS_OF(staged, size) ((staged) ? THREADS * KEEP * (size) / 16 : 0)
#define SOURCE_QUADS QUADS_OF(STAGE_SOURCE, SOURCE_BYTES)
#define RESULT_QUADS QUADS_OF(STAGE_RESULT, RESULT_BYTES)
#define TILE_QUADS ((SOURCE_QUADS > RESULT_QUADS ? SOURCE_QUADS : RESULT_QUADS) + TEAMS + 1)

#if PASS == WHOLE
typedef LOCAL_POINTER Tally* Tallies;
#else
typedef GLOBAL Tally* Tallies;
#endif

#define EACH_ELEMENT \
  UNROLL             \
  for (int k = 0; k < KEEP; ++k)
// The part has `left` elements from the thread's first on. In a whole line, KEEP is at most four
// more than all threads have.
#define HAS_ELEMENT ((!PARTED && k < KEEP - 4) || k * TEAM < left)

// `staged` is the thread's first element in the tile.
INLINE void read_part(const Volume* volume, Spot spot, Local staged, int left, float* values) {
  // With nothing but a load under each condition, the loads overlap.
  Run runs[KEEP];
  EACH_ELEMENT {
    clear_run(&runs[k]);
    if (!HAS_ELEMENT) continue;
    read_sources(volume, moved(volume, spot, 3, k * TEAM), 1, &runs[k]);
    if (STAGE_SOURCE)
      runs[k].words[0][0] = load_local_element(staged + k * TEAM * SOURCE_BYTES, SOURCE_BYTES);
  }
  EACH_ELEMENT {
    const float value = source_of(volume, 0, 0, 0, &runs[k], 0);
    values[k] = HAS_ELEMENT ? value : LOWEST;
  }
}

// Turns the values into weights relative to `top`, and gives their sum.
INLINE float weigh(LineWork work, int left, float top, float* values) {
  float sum = 0.0f;
  EACH_ELEMENT {
    values[k] = decay(values[k], top, work.rate);
    sum += values[k];
  }
  // A missing element weighs 0, unless it is as great as all others.
  const int missing = KEEP - (u32)(max(left, 0) + TEAM - 1) / TEAM;
  return top == LOWEST ? sum - (float)missing : sum;
}

// `first` is the position of the thread's first element.
INLINE Tally tally_part(const Volume* volume, LineWork work, Member member, int first, int left,
                        float* values) {
  Tally own = {LOWEST, 0.0f};
#if SHARES
  EACH_ELEMENT own.top = fmax(own.top, values[k]);
  own = merge_team(member, own, TOP);
  // By now its own loads have arrived, so these do not delay them.
  fetch_later(volume, work.division.lead);
  own.other = weigh(work, left, own.top, values);
  return merge_team(member, own, SUM);
#else
  fetch_later(volume, work.division.lead);
  int best = 0;
  EACH_ELEMENT {
    if (is_greater(values[k], own.top)) own.top = values[k], best = k * TEAM;
  }
  own.other = (float)(first + best);
  return merge_team(member, own, FIRST_GREATEST);
#endif
}

#define EACH_PART                                                                                \
  _Pragma("unroll 1") for (int round = 0; round < (PASS == WHOLE ? 1 : work.parts);              \
                           round += 4 * TEAM)                                                    \
      _Pragma("unroll") for (int k = 0, part = round + member.lane; k < (PASS == WHOLE ? 1 : 4); \
                             ++k, part += TEAM)

// Loads with no condition overlap. Past the last part, this has no effect on a merge.
INLINE Tally tally_at(LineWork work, Tallies parts, int part) {
  Tally tally = parts[min(part, work.parts - 1)];
  if (SHARES && part >= work.parts) tally.other = 0.0f;
  return tally;
}

INLINE Tally tally_line(LineWork work, Member member, Tallies parts) {
  Tally own = {LOWEST, SHARES ? 0.0f : (float)work.length};
#if SHARES
  EACH_PART own.top = fmax(own.top, tally_at(work, parts, part).top);
  own = merge_team(member, own, TOP);
  EACH_PART {
    const Tally tally = tally_at(work, parts, part);
    own.other += multiply32(tally.other, decay(tally.top, own.top, work.rate));
  }
  return merge_team(member, own, SUM);
#else
  EACH_PART own = merged(own, tally_at(work, parts, part), FIRST_GREATEST);
  return merge_team(member, own, FIRST_GREATEST);
#endif
}

INLINE Local element_in(Local tile, Piece piece, LineWork work, int line, int lane, int size) {
  return tile + piece.start + line * (work.length * size + (piece.padding != 0 ? 16 : 0)) +
         lane * size;
}

// `staged` is the thread's first result in the tile.
INLINE void write_shares(const Volume* volume, Spot spot, Local staged, int left,
                         const float* weights, float scale) {
  EACH_ELEMENT {
    if (!HAS_ELEMENT) continue;
    const float share = multiply32(weights[k], scale);
    const Spot own = moved(volume, spot, 3, k * TEAM);
    Run inputs, made;
    read_inputs(volume, own, &inputs);
    make_run(volume, 0, &inputs, &share, &made);
    if (STAGE_RESULT) {
      store_local_element(made.words[FIRST_OUTPUT][0], staged + k * TEAM * RESULT_BYTES,
                          RESULT_BYTES);
    } else {
      store_made(volume, &made, own);
    }
  }
}

// The "threads" of the division are teams, and their last digit is the part.
KERNEL void lines(KERNEL_PARAMETERS) {
  LOCAL Quad quads[TILE_QUADS];
  LOCAL float shared[SHARED_FLOATS];
#if PASS == WHOLE
  LOCAL Tally tallies[TEAMS];
#endif
  OPEN_FRAME_EARLY
  OPEN_VOLUME(LineWork)
  fetch_first(volume, work.division.lead);
  // The tally pass has already waited for the source, so the last one weighs it meanwhile.
  if (PASS != FINISH) begin_kernel();
  const Local tile = (Local)quads;
  const Member member = member_of(shared);
  // What the pass before read last is still in the cache.
  const int group = PASS == FINISH ? (work.division.threads - 1) / TEAMS - GROUP_X : GROUP_X;
  const int first = group * TEAMS;
  const int count = min((int)work.division.threads - first, TEAMS);
  // Teams past the last repeat it, as they must reach the barriers.
  const bool exists = member.team < count;
  const int team = min(member.team, count - 1);
  int digits[4];
  split_number(work.division, first + team, digits);
  const int part = PARTED ? digits[3] : 0;
  const int position = part * work.part_length + member.lane;
  const int left = min(work.length - position, work.part_length - member.lane);
  const Spot spot = spot_at(volume, digits[0], digits[1], digits[2], position);
#if PASS == WHOLE
  const Tallies parts = tallies + team - part;
#else
  const Divisor* bases = work.division.bases;
  const u32 line = (digits[0] * bases[2].value + digits[1]) * bases[ADJACENT].value + digits[2];
  const Tallies parts = (Tallies)tables + (i64)line * work.parts;
#endif

  const Piece source =
      piece_of(volume->starts[0], first, count, work.length * SOURCE_BYTES, work.source_padding);
#if STAGE_SOURCE
  load_piece(source, tile, SOURCE_QUADS, TILED_SOURCE);
  await_copies();
  BARRIER();
#endif
  float values[KEEP];
  read_part(volume, spot, element_in(tile, source, work, team, member.lane, SOURCE_BYTES), left,
            values);
#if PASS == FINISH
#if SHARES
  const Tally own = tally_part(volume, work, member, position, left, values);
#endif
  begin_kernel();
  const Tally all = tally_line(work, member, parts);
#else
  const Tally own = tally_part(volume, work, member, position, left, values);
  if (PARTED && exists && member.lane == 0) parts[part] = own;
#endif
#if PASS != TALLY
#if (PARTED && PASS == WHOLE) || (STAGE_SOURCE && STAGE_RESULT)
  BARRIER();
#endif
#if PARTED && PASS == WHOLE
  const Tally all = tally_line(work, member, parts);
#elif !PARTED
  const Tally all = own;
#endif
#if SHARES
  const Piece result = piece_of(volume->starts[FIRST_OUTPUT], first, count,
                                work.length * RESULT_BYTES, work.result_padding);
  const float scale = (PARTED ? decay(own.top, all.top, work.rate) : 1.0f) / all.other;
  if (exists) {
    write_shares(volume, spot, element_in(tile, result, work, team, member.lane, RESULT_BYTES),
                 left, values, scale);
  }
#if STAGE_RESULT
  BARRIER();
  store_piece(result, tile, RESULT_QUADS, TILED_RESULT);
#endif
#else
  const float found = POSITION ? all.other : all.top;
  if (exists && position == 0) write_run(volume, 0, spot, &found);
#endif
#endif
}
