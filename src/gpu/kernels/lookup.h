// Table lookups inside programs. A table's address travels with the uniforms, as two words, so
// every pattern that runs a program can look things up.

INLINE void put_address(u32* words, GLOBAL const u8* address) {
  words[0] = (u32)(size_t)address;
  words[1] = (u32)((i64)(size_t)address >> 32);
}

// `stride` is in bytes.
INLINE u32 look_up(const u32* address, int index, int stride, int type, int alignment) {
  const size_t first = (size_t)((i64)(int)address[1] * 0x100000000 + address[0]);
  GLOBAL const u8* entry = (GLOBAL const u8*)first + (i64)index * stride;
#ifdef __CUDACC__
  __builtin_assume(__isGlobal(entry));
#endif
  const int size = size_of(type);
  if (size == 1) return *entry;
  if (alignment >= size) return size == 2 ? *(GLOBAL const u16*)entry : *(GLOBAL const u32*)entry;
  return entry[0] | entry[1] << 8 | (size == 4 ? entry[2] << 16 | (u32)entry[3] << 24 : 0);
}
