// Loading and storing pixels. An operand's `format` is a constant, so only one branch remains.

#define DENSE 0    // pixels are adjacent
#define STILL 1    // one pixel serves the row
#define STRIDED 2  // any other step
#define MOSAIC 3   // colours are interpolated from single samples, which only read_pixel() does

// Each row, and each strided pixel, starts at a multiple of `alignment` bytes.
#define FORMAT(type, channels, stepping, shift_x, shift_y, alignment) \
  (type | channels << 4 | stepping << 8 | shift_x << 10 | shift_y << 11 | alignment << 12)

INLINE int element_size(int format) { return size_of(format & 15); }
INLINE int channels_of(int format) { return format >> 4 & 15; }
INLINE int stepping_of(int format) { return format >> 8 & 3; }
INLINE int shift_x_of(int format) { return format >> 10 & 1; }
INLINE int shift_y_of(int format) { return format >> 11 & 1; }
INLINE int alignment_of(int format) { return format >> 12; }
INLINE int pixel_size(int format) { return element_size(format) * channels_of(format); }

// Where no operand is a mosaic, the compiler drops that code at once, and is a tenth quicker.
#define IS_MOSAIC(format) (MOSAICS && stepping_of(format) == MOSAIC)

// The widest access, up to `limit`, into which `bytes` divide.
INLINE int unit_of(int bytes, int limit) {
  const int lowest = bytes & -bytes;
  return lowest < limit ? lowest : limit;
}

// The most that a span of one operand holds.
#define SPAN_WORDS 32

// Loads words at multiples of `unit`, which is 4, 8 or 16.
INLINE void load_words(u32* words, GLOBAL const u8* from, int bytes, int unit) {
  UNROLL
  for (int i = 0; 4 * i < bytes; i += unit / 4) {
    if (unit == 16) {
      const Quad quad = *(GLOBAL const Quad*)(from + 4 * i);
      words[i] = quad.x, words[i + 1] = quad.y, words[i + 2] = quad.z, words[i + 3] = quad.w;
    } else if (unit == 8) {
      const Pair pair = *(GLOBAL const Pair*)(from + 4 * i);
      words[i] = pair.x, words[i + 1] = pair.y;
    } else {
      words[i] = *(GLOBAL const u32*)(from + 4 * i);
    }
  }
}

INLINE void store_words(const u32* words, GLOBAL u8* to, int bytes, int unit) {
  UNROLL
  for (int i = 0; 4 * i < bytes; i += unit / 4) {
    if (unit == 16) {
      store_vector(to + 4 * i, words[i], words[i + 1], words[i + 2], words[i + 3]);
    } else if (unit == 8) {
      *(GLOBAL Pair*)(to + 4 * i) = make_pair(words[i], words[i + 1]);
    } else {
      *(GLOBAL u32*)(to + 4 * i) = words[i];
    }
  }
}

// Loads `bytes` that start 0 to 3 `skipped` bytes into an aligned word.
INLINE void load_shifted(u32* words, GLOBAL const u8* aligned, u32 skipped, int bytes) {
  const int count = (bytes + 3) / 4;
  u32 raw[SPAN_WORDS + 1];
  load_words(raw, aligned, bytes, 4);
  raw[count] = skipped > 4 * count - bytes ? ((GLOBAL const u32*)aligned)[count] : 0;
  UNROLL
  for (int i = 0; i < count; ++i) words[i] = shift_bytes(raw[i], raw[i + 1], skipped);
}

// Loads from any address. It touches only aligned words that hold a wanted byte.
INLINE void load_bytes(u32* words, GLOBAL const u8* from, int bytes, int alignment) {
  const int unit = unit_of(bytes, alignment);
  if (unit >= 4) {
    load_words(words, from, bytes, unit);
    return;
  }
  load_shifted(words, word_start(from), (u32)(size_t)from & 3, bytes);
}

// Stores whole words at any address, as aligned words with up to four single bytes around them.
INLINE void store_bytes(const u32* words, GLOBAL u8* to, int bytes) {
  const u32 head = (0 - (u32)(size_t)to) & 3;
  if (head == 0) {
    store_words(words, to, bytes, 4);
    return;
  }
  UNROLL
  for (int i = 0; i < 4; ++i) {
    to[i < head ? i : bytes - 4 + i] = (u8)((i < head ? words[0] : words[bytes / 4 - 1]) >> 8 * i);
  }
  UNROLL
  for (int i = 0; i < bytes / 4 - 1; ++i) {
    ((GLOBAL u32*)(to + head))[i] = shift_bytes(words[i], words[i + 1], head);
  }
}

INLINE u32 load_element(GLOBAL const u8* from, int format) {
  const int size = element_size(format);
  if (size == 1) return *from;
  if (alignment_of(format) >= size)
    return size == 2 ? *(GLOBAL const u16*)from : *(GLOBAL const u32*)from;
  return from[0] | from[1] << 8 | (size == 4 ? from[2] << 16 | (u32)from[3] << 24 : 0);
}

INLINE void store_element(u32 bits, GLOBAL u8* to, int format) {
  const int size = element_size(format);
  if (size == 1 || alignment_of(format) < size) {
    UNROLL
    for (int i = 0; i < 4; ++i) {
      if (i < size) to[i] = (u8)(bits >> 8 * i);
    }
  } else if (size == 2) {
    *(GLOBAL u16*)to = (u16)bits;
  } else {
    *(GLOBAL u32*)to = bits;
  }
}

// One operand of one image.
STRUCT(View) {
  GLOBAL u8* start;
  i64 row;
  i64 step;
  int phase_x;
  int phase_y;
};

INLINE GLOBAL u8* pixel_at(View view, int format, int x, int y) {
  const u32 column = shift_x_of(format) ? (u32)(x + view.phase_x) >> 1 : x;
  const u32 row = shift_y_of(format) ? (u32)(y + view.phase_y) >> 1 : y;
  const int stepping = stepping_of(format);
  const i64 step = stepping == STILL ? 0 : view.step;
  GLOBAL u8* start = view.start + row * view.row;
  return stepping == DENSE ? advance(start, column, pixel_size(format)) : start + column * step;
}

// Pixel `index` of packed words, as one element per channel.
INLINE void get_pixel(u32* pixel, const u32* words, int index, int format) {
  UNROLL
  for (int c = 0; c < channels_of(format); ++c) {
    pixel[c] = get_element(words, index * channels_of(format) + c, element_size(format));
  }
}

INLINE void put_pixel(u32* words, int index, const u32* pixel, int format) {
  UNROLL
  for (int c = 0; c < channels_of(format); ++c) {
    put_element(words, index * channels_of(format) + c, element_size(format), pixel[c]);
  }
}

INLINE void load_pixel(u32* pixel, GLOBAL const u8* from, int format) {
  const int bytes = pixel_size(format);
  const int unit = unit_of(bytes, alignment_of(format));
  if (unit > element_size(format) && (unit >= 4 || bytes == 2)) {
    u32 words[4];
    if (bytes == 2) {
      words[0] = *(GLOBAL const u16*)from;
    } else {
      load_words(words, from, bytes, unit);
    }
    get_pixel(pixel, words, 0, format);
    return;
  }
  UNROLL
  for (int c = 0; c < channels_of(format); ++c) {
    pixel[c] = load_element(from + c * element_size(format), format);
  }
}

INLINE void read_pixel(u32* pixel, View view, int format, int x, int y) {
  if (!IS_MOSAIC(format)) {
    load_pixel(pixel, pixel_at(view, format, x, y), format);
    return;
  }
  x = inner_position(x, view.phase_x);
  y = inner_position(y, view.phase_y);
  demosaic_pixel(pixel, view.start + (u32)y * view.row + (u32)x * (u32)element_size(format),
                 view.row, element_size(format), parity_of(x, view.phase_x),
                 parity_of(y, view.phase_y));
}

INLINE void store_pixel(const u32* pixel, GLOBAL u8* to, int format) {
  const int bytes = pixel_size(format);
  const int unit = unit_of(bytes, alignment_of(format));
  if (unit >= 4) {
    u32 words[4];
    put_pixel(words, 0, pixel, format);
    store_words(words, to, bytes, unit);
    return;
  }
  UNROLL
  for (int c = 0; c < channels_of(format); ++c) {
    store_element(pixel[c], to + c * element_size(format), format);
  }
}

// A span is SPAN pixels of a row, in packed words. An operand that is aligned to more than its
// pixels has its spans at multiples of SPAN; the others' may start anywhere.

// A subsampled span that may start on an odd position keeps its even and odd pixels apart.
INLINE bool is_split(int format) {
  return shift_x_of(format) && alignment_of(format) <= element_size(format);
}

INLINE void load_span(u32* words, View view, int format, int x, int y) {
  const int bytes = SPAN * pixel_size(format) >> shift_x_of(format);
  if (stepping_of(format) == DENSE) {
    load_bytes(words, pixel_at(view, format, x, y), bytes, alignment_of(format));
    if (is_split(format)) {
      load_bytes(words + bytes / 4, pixel_at(view, format, x + 1, y), bytes, alignment_of(format));
    }
    return;
  }
  // A mirrored row loads as words too.
  if (stepping_of(format) == STRIDED && SPAN > 1 && !shift_x_of(format) &&
      alignment_of(format) < 4 && view.step == -pixel_size(format)) {
    u32 mirrored[SPAN_WORDS];
    load_bytes(mirrored, pixel_at(view, format, x + SPAN - 1, y), bytes, 1);
    UNROLL
    for (int i = 0; i < SPAN; ++i) {
      u32 pixel[4];
      get_pixel(pixel, mirrored, SPAN - 1 - i, format);
      put_pixel(words, i, pixel, format);
    }
    return;
  }
  UNROLL
  for (int i = 0; i < SPAN; ++i) {
    if (i > 0 && stepping_of(format) == STILL) continue;
    u32 pixel[4];
    read_pixel(pixel, view, format, x + i, y);
    put_pixel(words, i, pixel, format);
  }
}

INLINE void get_span_pixel(u32* pixel, const u32* words, int i, int format) {
  if (stepping_of(format) == STILL) i = 0;
  if (stepping_of(format) == DENSE && shift_x_of(format)) {
    i = i / 2 + (is_split(format) ? i % 2 * (SPAN / 2) : 0);
  }
  get_pixel(pixel, words, i, format);
}

// Stores the first `count` pixels of a span.
INLINE void store_span(const u32* words, View view, int format, int x, int y, int count) {
  const int bytes = SPAN * pixel_size(format);
  const int unit = unit_of(bytes, 16);
  GLOBAL u8* to = pixel_at(view, format, x, y);
  if (stepping_of(format) == DENSE && count == SPAN) {
    if (alignment_of(format) >= unit || (unit > 4 && ((u32)(size_t)to & (unit - 1)) == 0)) {
      store_words(words, to, bytes, unit);
    } else if (alignment_of(format) >= 4) {
      store_words(words, to, bytes, 4);
    } else {
      store_bytes(words, to, bytes);
    }
    return;
  }
  UNROLL
  for (int i = 0; i < SPAN; ++i) {
    u32 pixel[4];
    get_pixel(pixel, words, i, format);
    if (i < count) store_pixel(pixel, pixel_at(view, format, x + i, y), format);
  }
}
