// Element types. Between formulas an element is its own bits, in the low end of a word.
// Every `type` is a constant, so each function folds to a few instructions.

// In the order of DType.
#define UINT8 0
#define INT8 1
#define UINT16 2
#define INT16 3
#define INT32 4
#define FLOAT16 5
#define BFLOAT16 6
#define FLOAT32 7

INLINE int size_of(int type) { return type <= INT8 ? 1 : type == INT32 || type == FLOAT32 ? 4 : 2; }

INLINE int to_int(u32 bits, int type) {
  return type == INT8    ? (int)(bits << 24) >> 24
         : type == INT16 ? (int)(bits << 16) >> 16
                         : (int)bits;
}

INLINE float to_float(u32 bits, int type) {
  if (type == FLOAT32) return bits_float(bits);
  if (type == BFLOAT16) return bits_float(bits << 16);
  return type == FLOAT16 ? half_to_float(bits) : (float)to_int(bits, type);
}

// `type` is a float type.
INLINE u32 narrow_float(float value, int type) {
  if (type == FLOAT32) return float_bits(value);
  return type == FLOAT16 ? float_to_half(value) : float_to_bfloat(value);
}

INLINE u32 from_int(int value, int type) {
  if (type == UINT8) return max(min(value, 255), 0);
  if (type == INT8) return max(min(value, 127), -128) & 0xff;
  if (type == UINT16) return max(min(value, 65535), 0);
  if (type == INT16) return max(min(value, 32767), -32768) & 0xffff;
  return type == INT32 ? value : narrow_float((float)value, type);
}

INLINE u32 from_float(float value, int type) {
  if (type == UINT8) return round_to_byte(value);
  return type <= INT32 ? from_int(round_to_int(value), type) : narrow_float(value, type);
}

// Element `index` of packed words.
INLINE u32 get_element(const u32* words, int index, int size) {
  if (size == 4) return words[index];
  if (size == 2) return pick_bytes(words[index / 2], 0, index % 2 == 0 ? 0x4410 : 0x4432);
  return pick_bytes(words[index / 4], 0, 0x4440 + index % 4);
}

// A word's elements must be put in order.
INLINE void put_element(u32* words, int index, int size, u32 bits) {
  const int byte = index * size % 4;
  u32* word = words + index * size / 4;
  const u32 picks = size == 2 ? 0x5410 : byte == 1 ? 0x3240 : byte == 2 ? 0x3410 : 0x4210;
  *word = byte == 0 ? bits : pick_bytes(*word, bits, picks);
}
