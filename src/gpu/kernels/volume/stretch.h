// The stretch pattern, which is LINEAR, SPREAD or neither. Threads walk down the result.

INLINE float mix_two(float a, float b, float weight) {
  return LINEAR ? fma(b, weight, multiply32(a, 1.0f - weight)) : a;
}

// The first source at one result column, in the row at `row`.
INLINE float read_column(const Volume* volume, const Run* kept, Spot row, Between column) {
  return mix_two(read_one(volume, 0, kept, moved(volume, row, 3, column.first)),
                 read_one(volume, 0, kept, moved(volume, row, 3, column.second)), column.weight);
}

#ifndef POSITION

#define COLUMNS (RUN == 3 ? SPAN : 1)
#define FOR_EACH_PART \
  UNROLL              \
  for (int part = 0; part < PARTS; ++part)

INLINE void read_row(const Volume* volume, const Run* kept, Spot plane, int y,
                     const Between* columns, float* row) {
  const Spot spot = moved(volume, plane, 2, y);
  Run left, right;
  if (RUN != 3 && (!SPREAD || min(y, columns[0].first) >= 0)) {
    read_sources(volume, moved(volume, spot, 3, columns[0].first), SPAN, &left);
    read_sources(volume, moved(volume, spot, 3, columns[0].second), SPAN, &right);
  }
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    const Between column = columns[k % COLUMNS];
    if (SPREAD && min(y, column.first) < 0) {
      row[k] = source_of(volume, SAMPLES - 1, kept, k, &left, k);
    } else if (RUN == 3) {
      row[k] = read_column(volume, kept, spot, column);
    } else {
      row[k] = mix_two(source_of(volume, 0, kept, k, &left, k),
                       source_of(volume, 0, kept, k, &right, k), column.weight);
    }
  }
}

// A thread makes a run in each of the PARTS of a row, which share the work of finding its source
// rows, and keeps the two that it last used.
KERNEL void stretch(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  OPEN_VOLUME(StretchWork)
  fetch_first(volume, work.division.lead);
  begin_kernel();
  fetch_later(volume, work.division.lead);
  int digits[4];
  if (!find_thread(work.division, digits)) return;
  digits[RUN] *= SPAN;
  Between columns[PARTS][COLUMNS];
  UNROLL
  for (int i = 0; i < PARTS * COLUMNS; ++i) {
    const int x = digits[3] + i / COLUMNS * work.part_columns + i % COLUMNS;
    columns[i / COLUMNS][i % COLUMNS] = find_between(work.x, x, SPREAD);
  }
  const Spot plane = spot_at(volume, digits[0], digits[1], 0, 0);
  Run kept;
  read_steady(volume, plane, &kept);

  int y = digits[2] * work.division.rows;
  const int end = min(y + work.division.rows, work.y.result);
  Spot spot = spot_at(volume, digits[0], digits[1], y, digits[3]);
  float upper[PARTS][SPAN], lower[PARTS][SPAN] = {{0.0f}};
  Between held = {-2, -2, 0.0f};
  NO_UNROLL
  do {
    const Between rows = find_between(work.y, y, SPREAD);
    if (rows.first != held.first) {
      if (LINEAR && rows.first == held.second) {
        UNROLL
        for (int i = 0; i < PARTS * SPAN; ++i)
          upper[i / SPAN][i % SPAN] = lower[i / SPAN][i % SPAN];
      } else {
        FOR_EACH_PART read_row(volume, &kept, plane, rows.first, columns[part], upper[part]);
      }
      if (LINEAR) {
        FOR_EACH_PART read_row(volume, &kept, plane, rows.second, columns[part], lower[part]);
      }
      held = rows;
    }
    FOR_EACH_PART {
      float results[SPAN];
      UNROLL
      for (int k = 0; k < SPAN; ++k)
        results[k] = mix_two(upper[part][k], lower[part][k], rows.weight);
      const int further = part * work.part_columns;
      if (part == 0 || digits[3] + further < work.x.result)
        write_run(volume, &kept, moved(volume, spot, 3, further), results);
    }
    spot = moved(volume, spot, 2, 1);
  } while (++y < end);
}

#else

// The first result row from `y` on that has other source rows than the one before it.
INLINE int next_start(Scaling axis, int y) {
  const int previous = y == 0 ? -1 : find_between(axis, y - 1, false).first;
  NO_UNROLL
  while (y < axis.result && find_between(axis, y, false).first == previous) ++y;
  return y;
}

// The greatest channel, or its POSITION. A thread has one column, and goes through the channels
// once for up to ROWS result rows that lie between the same two source rows.
KERNEL void stretch(KERNEL_PARAMETERS) {
  OPEN_FRAME
  OPEN_VOLUME(StretchWork)
  int digits[4];
  if (!find_thread(work.division, digits)) return;
  const Between column = find_between(work.x, digits[3], false);
  int y = digits[2] * work.division.rows;
  int end = min(y + work.division.rows, work.y.result);
  if (work.y.result <= 16 * work.y.source) y = next_start(work.y, y), end = next_start(work.y, end);
  NO_UNROLL
  while (y < end) {
    const Between rows = find_between(work.y, y, false);
    float weights[ROWS], tops[ROWS], places[ROWS];
    int count = 0;
    UNROLL
    for (int i = 0; i < ROWS; ++i) {
      const Between own = find_between(work.y, y + i, false);
      count += own.first == rows.first && y + i < end;
      weights[i] = own.weight, tops[i] = bits_float(0xff800000u), places[i] = 0.0f;
    }
    Spot upper = spot_at(volume, digits[0], 0, rows.first, 0);
    Spot lower = spot_at(volume, digits[0], 0, rows.second, 0);
    float c = 0.0f;
    _Pragma("unroll 2") for (int left = work.channels; left > 0; --left, c += 1.0f) {
      const float a = read_column(volume, 0, upper, column);
      const float b = read_column(volume, 0, lower, column);
      UNROLL
      for (int i = 0; i < ROWS; ++i) {
        const float value =
            to_float(from_float(mix_two(a, b, weights[i]), SAMPLE_TYPE), SAMPLE_TYPE);
        if (is_greater(value, tops[i])) tops[i] = value, places[i] = c;
      }
      upper = moved(volume, upper, 1, 1), lower = moved(volume, lower, 1, 1);
    }
    const Spot spot = spot_at(volume, digits[0], 0, y, digits[3]);
    UNROLL
    for (int i = 0; i < ROWS; ++i) {
      if (i < count)
        write_run(volume, 0, moved(volume, spot, 2, i), POSITION ? places + i : tops + i);
    }
    y += count;
  }
}

#endif
