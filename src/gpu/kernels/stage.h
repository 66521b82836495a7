// Copies a region of the fused sources, with its border, into local memory. It follows border.h
// and local.h.
//
// UNIT elements are staged together: 16 bytes if the source is PLAIN, and otherwise a span. Rows
// of local memory start at multiples of ROW_ALIGNMENT bytes. With COPIES, both sides are aligned,
// and units are copied as they are.
#define CHANNELS SAMPLES
#define SOURCE_SIZE BYTES_OF(SAMPLE_TYPE)
#define UNIT (PLAIN ? 16 / SOURCE_SIZE : SPAN * CHANNELS)
#define UNIT_BYTES (UNIT * SOURCE_SIZE)
// With CHANNEL_BYTES, each channel has a plane, that far from the last. A source of several is then
// not PLAIN, and its border is not constant.
#ifndef CHANNEL_BYTES
#define CHANNEL_BYTES 0
#endif
#define PLANES (CHANNEL_BYTES != 0 ? CHANNELS : 1)
// A `filter` starts with the four channels of its constant, and then its border.
#define BORDER_AT 4

// The positions of a range that lie before 0, and then those from some limit on.
STRUCT(Ends) {
  int first;
  int before;
  int resume;
  int count;
};

INLINE Ends ends_of(int first, int end, int limit) {
  const int before = max(min(end, 0) - first, 0);
  const int resume = max(first, limit);
  const Ends ends = {first, before, resume, before + max(end - resume, 0)};
  return ends;
}

INLINE int end_at(Ends ends, int i) {
  return i < ends.before ? ends.first + i : ends.resume + i - ends.before;
}

// The pixel of an element, which may lie before the row.
INLINE int pixel_of(int element) {
  return (element < 0 ? element + 1 - CHANNELS : element) / CHANNELS;
}

// NVIDIA's OpenCL would turn a choice into an index, and keep all the parameters in memory for it.
INLINE u32 channel_of(const u32* pixel, int channel) {
  u32 element = CHANNELS == 1 ? pixel[0] : 0;
  UNROLL
  for (int c = 0; c < CHANNELS; ++c) element |= pixel[c] & (0 - (u32)(channel == c));
  return element;
}

// Whether the last unit of a row is staged as the others are, even if it is not whole.
#define CUTS_UNITS (PLAIN && !COPIES)

// Of a unit at any address, the aligned words that hold any of its first `bytes`.
INLINE void load_cut_unit(u32* words, GLOBAL const u8* from, int bytes, int alignment) {
  const int skipped = alignment >= 4 ? 0 : (u32)(size_t)from & 3;
  GLOBAL const u32* aligned = (GLOBAL const u32*)(alignment >= 4 ? from : word_start(from));
  u32 raw[5];
  UNROLL
  for (int i = 0; i < 5; ++i) raw[i] = i == 0 || 4 * i - skipped < min(bytes, 16) ? aligned[i] : 0;
  UNROLL
  for (int i = 0; i < 4; ++i)
    words[i] = alignment >= 4 ? raw[i] : shift_bytes(raw[i], raw[i + 1], skipped);
}

#if PLAIN
#define UNIT_AT(i, format) (pixel_at(frame->views[i], format, 0, y) + element * SOURCE_SIZE)
#define LOAD_UNIT(i, buffer, format)          \
  load_cut_unit(words[i], UNIT_AT(i, format), \
                (frame->tiling.width * CHANNELS - element) * SOURCE_SIZE, alignment_of(format));
#else
#define UNIT_AT(i, format) pixel_at(frame->views[i], format, (u32)element / CHANNELS, y)
#define LOAD_UNIT(i, buffer, format) \
  load_span(words[i], frame->views[i], format, (u32)element / CHANNELS, y);
#endif
#define FETCH_UNIT(i, buffer, format) fetch_ahead(UNIT_AT(i, format));
#define COPIED_AT UNIT_AT(0, FORMAT(SAMPLE_TYPE, CHANNELS, DENSE, 0, 0, 16))

INLINE void load_unit(const Frame* frame, int element, int y,
                      u32 words[][SPAN_WORDS]){EACH_SOURCE(LOAD_UNIT)}

INLINE void store_unit(const Frame* frame, u32 words[][SPAN_WORDS], Local to) {
#if PLAIN
  const u32* packed = words[0];
#else
  u32 packed[SPAN_WORDS];
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 pixels[OPERANDS][4];
    u32 samples[CHANNELS];
    EACH_SOURCE(GET_SPAN_PIXEL)
    before(pixels, frame->uniforms, samples);
    UNROLL
    for (int c = 0; c < CHANNELS; ++c) {
      put_element(packed, PLANES > 1 ? c * SPAN + k : k * CHANNELS + c, SOURCE_SIZE, samples[c]);
    }
  }
#endif
  const int bytes = UNIT_BYTES / PLANES;
  UNROLL
  for (int c = 0; c < PLANES; ++c) {
    store_local(packed + c * bytes / 4, to + c * CHANNEL_BYTES, bytes,
                unit_of(bytes, ROW_ALIGNMENT));
  }
}

// The thread's share of one column of units, in `rows` rows of the image from `y` on. It loads
// SPANS of them before it uses any. `known_rows` is a constant limit on `rows`, or 0.
INLINE void stage_column(const Frame* frame, Share share, int element, int y, int rows,
                         int known_rows, Local to, int pitch) {
#if COPIES
  GLOBAL const u8* from = COPIED_AT + (u32)share.row * frame->views[0].row;
  const i64 stride = share.step * frame->views[0].row;
  const CopyTarget target = copy_target(to + share.row * pitch);
  UNROLL
  for (int row = 0; row < known_rows; row += share.step, from += stride) {
    if (row < rows - share.row) start_copy(target + row * pitch, from);
  }
  NO_UNROLL
  for (int row = 0; known_rows == 0 && share.row < rows - row; row += share.step, from += stride) {
    start_copy(target + row * pitch, from);
  }
#else
  NO_UNROLL
  for (int first = share.row; first < rows; first += SPANS * share.step) {
    u32 words[SPANS][OPERANDS][SPAN_WORDS];
    UNROLL
    for (int i = 0; i < SPANS; ++i) {
      load_unit(frame, element, y + min(first + i * share.step, rows - 1), words[i]);
    }
    UNROLL
    for (int i = 0; i < SPANS; ++i) {
      const int row = first + i * share.step;
      if (row < rows) store_unit(frame, words[i], to + row * pitch);
    }
  }
#endif
}

// A unit above or below the image.
INLINE void stage_outer_unit(const Frame* frame, const int* filter, int element, int y, Local to) {
  u32 words[OPERANDS][SPAN_WORDS];
  y = border_index(y, frame->tiling.height, filter[BORDER_AT]);
  if (y >= 0) {
#if COPIES
    start_copy(copy_target(to), COPIED_AT);
#else
    load_unit(frame, element, y, words);
    store_unit(frame, words, to);
#endif
    return;
  }
  UNROLL
  for (int i = 0; i < UNIT; ++i) {
    const u32 channel = ((u32)element % CHANNELS + i % CHANNELS) % CHANNELS;
    put_element(words[0], i, SOURCE_SIZE, channel_of((const u32*)filter, channel));
  }
  store_local(words[0], to, UNIT_BYTES, unit_of(UNIT_BYTES, ROW_ALIGNMENT));
}

INLINE u32 read_outer_element(const Frame* frame, const int* filter, int element, int y) {
  const int x = pixel_of(element);
  const int column = border_index(x, frame->tiling.width, filter[BORDER_AT]);
  const int row = border_index(y, frame->tiling.height, filter[BORDER_AT]);
  u32 pixel[CHANNELS];
  UNROLL
  for (int c = 0; c < CHANNELS; ++c) pixel[c] = filter[c];
  if (column >= 0 && row >= 0) read_source(frame, column, row, pixel);
  return channel_of(pixel, element - x * CHANNELS);
}

// What is to be staged: the elements from `first` up to `end` of the rows from `y` on. Element
// `origin` of row `y`, a multiple of UNIT, goes to the plane's origin.
STRUCT(Region) {
  Plane plane;
  int origin;
  int first;
  int end;
  int y;
};

INLINE Local staged_at(Region region, int element, int row) {
  const u32 along = element - region.origin;
  if (PLANES == 1) return element_at(region.plane, SOURCE_SIZE, along, row);
  return element_at(region.plane, SOURCE_SIZE, along / PLANES, row) +
         along % PLANES * CHANNEL_BYTES;
}

// The elements of a row that are staged in units.
INLINE int whole_elements(const Frame* frame) {
  const u32 elements = frame->tiling.width * CHANNELS;
  return CUTS_UNITS ? elements : elements / UNIT * UNIT;
}

// Stages the thread's share of the column of units at `element`, under the border of `filter`.
INLINE void stage_units(const Frame* frame, const int* filter, Region region, Share share,
                        int element, int rows) {
  if ((u32)element >= whole_elements(frame) || element >= region.end) return;
  const int top = max(region.y, 0);
  const int inner = min(region.y + rows, frame->tiling.height) - top;
  const int pitch = region.plane.pitch;
  const Local to = staged_at(region, element, 0);
  stage_column(frame, share, element, top, inner, 0, to + (top - region.y) * pitch, pitch);
  if (inner == rows) return;
  const Ends outer = ends_of(region.y, region.y + rows, frame->tiling.height);
  NO_UNROLL
  for (int i = share.row; i < outer.count; i += share.step) {
    const int y = end_at(outer, i);
    stage_outer_unit(frame, filter, element, y, to + (y - region.y) * pitch);
  }
}

// The element of the image that `element`, beside it, repeats, if the region has that one; or -1.
INLINE int twin_of(const Frame* frame, const int* filter, Region region, int element) {
  const int x = pixel_of(element);
  const int column = border_index(x, frame->tiling.width, filter[BORDER_AT]);
  const int twin = element + (column - x) * CHANNELS;
  return column >= 0 && column != x && twin >= region.first && twin < region.end ? twin : -1;
}

// No load may pass a store, so several rows are loaded at a time.
INLINE void copy_column(Region region, int from, int to, Share share, int rows) {
  NO_UNROLL
  for (int first = share.row; first < rows; first += 4 * share.step) {
    u32 values[4];
    UNROLL
    for (int i = 0; i < 4; ++i) {
      const int y = first + i * share.step;
      values[i] = y < rows ? load_local_element(staged_at(region, from, y), SOURCE_SIZE) : 0;
    }
    UNROLL
    for (int i = 0; i < 4; ++i) {
      const int y = first + i * share.step;
      if (y < rows) store_local_element(values[i], staged_at(region, to, y), SOURCE_SIZE);
    }
  }
}

// Stages the elements that fill no unit, and waits for the work-group and its copies. First come
// the image's own. For those beside it each load would be another trip to memory, so twins are then
// copied within the plane, unless they are so `few` that their loads hide behind the copies.
INLINE void complete_region(const Frame* frame, const int* filter, Region region, int rows,
                            bool few) {
  const int elements = frame->tiling.width * CHANNELS;
  const int tail = max(region.first, whole_elements(frame));
  Ends ends = few ? ends_of(region.first, region.end, tail)
                  : ends_of(tail, min(region.end, elements), tail);
  NO_UNROLL
  for (int beside = 0; beside < (few ? 1 : 2); ++beside) {
    if (ends.count > 0) {
      EACH_COLUMN(share, ends.count) {
        const int element = end_at(ends, share.column);
        const int twin = few ? -1 : twin_of(frame, filter, region, element);
        if (twin >= 0) copy_column(region, twin, element, share, rows);
        NO_UNROLL
        for (int y = share.row; twin < 0 && y < rows; y += share.step) {
          store_local_element(read_outer_element(frame, filter, element, region.y + y),
                              staged_at(region, element, y), SOURCE_SIZE);
        }
      }
    }
    await_copies();
    BARRIER();
    ends = ends_of(region.first, region.end, elements);
    // PoCL miscompiles what follows a barrier that is not always reached.
    if (PTX_ARCH && ends.count == 0) return;
  }
}

// Stages the rest of a region, and waits for the work-group.
INLINE void end_region(const Frame* frame, const int* filter, Region region, int rows, bool few) {
  if (PTX_ARCH && (rows == 0 || (region.first >= 0 && region.end <= whole_elements(frame)))) {
    await_copies();
    BARRIER();
    return;
  }
  complete_region(frame, filter, region, rows, COPIES && few);
}

// Stages all of a region, and waits for the work-group.
INLINE void stage_region(const Frame* frame, const int* filter, Region region, int rows) {
  const int units = (u32)(region.end - region.origin + UNIT - 1) / UNIT;
  EACH_COLUMN(share, units) {
    stage_units(frame, filter, region, share, region.origin + share.column * UNIT, rows);
  }
  end_region(frame, filter, region, rows, false);
}

// Starts to stage a region of up to so many `units` from its origin and `most_rows`, both
// constants. That spares most regions all arithmetic on addresses.
INLINE void start_region(const Frame* frame, const int* filter, Region region, int units, int rows,
                         int most_rows) {
  const Share share = fixed_share(units);
  const int element = region.origin + share.column * UNIT;
  const bool has_rows = COPIES && region.y >= 0 && region.y + rows <= frame->tiling.height;
  if (share.column < units && (u32)element < whole_elements(frame) && has_rows) {
    stage_column(frame, share, element, region.y, rows, most_rows, staged_at(region, element, 0),
                 region.plane.pitch);
  } else if (share.column < units && rows > 0 && !has_rows) {
    stage_units(frame, filter, region, share, element, rows);
  }
}
