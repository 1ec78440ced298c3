// Between floats and codes of 8 or 4 bits, by ONNX's convention. An octet of codes is packed into one word.

DEVICE float top_code(int bits) { return (float)((1 << (bits - 1)) - 1); }

// The scale that puts `peak` at `top`: 1 for zeros, and otherwise never 0.
DEVICE float scale_for(float peak, float top) {
  if (peak == 0.0f) return 1.0f;
  return peak / top == 0.0f ? as_float(1u) : peak / top;
}

// In its place as the `i`th of an octet. Ties go to the even code, and NaN to that of 0.
DEVICE u64 packed_code(float x, float scale, float zero, int bits, int i) {
  const float quotient = x / scale, top = top_code(bits);
  const int code = (int)fmin(fmax(rint(quotient != quotient ? 0.0f : quotient) + zero, -1.0f - top), top);
  return (u64)(code & ((1 << bits) - 1)) << (bits * i);
}

DEVICE float code_in(u64 packed, int bits, int i) {
  const int sign = 1 << (bits - 1);
  return (float)((((int)(packed >> (bits * i)) & (2 * sign - 1)) ^ sign) - sign);
}

// An octet of codes has as many bytes as each has bits.
DEVICE bool is_word_of_codes(GLOBAL const u8* first, i64 step, int count, int bits) {
  return step == 1 && count >= 8 && ((size_t)first & (bits - 1)) == 0;
}

// `at` and `step` count bytes, and `count` counts codes.
DEVICE u64 load_codes(Tensor q, i64 at, i64 step, int count, int bits) {
  GLOBAL const u8* const first = q.data + at;
  if (is_word_of_codes(first, step, count, bits))
    return bits == 8 ? *(GLOBAL const u64*)first : *(GLOBAL const u32*)first;
  u64 packed = 0;
  for (int i = 0; i < bits && 8 * i < count * bits; ++i) packed |= (u64)first[i * step] << (8 * i);
  return packed;
}

DEVICE void store_codes(Tensor q, i64 at, i64 step, int count, int bits, u64 packed) {
  GLOBAL u8* const first = q.data + at;
  if (!is_word_of_codes(first, step, count, bits)) {
    for (int i = 0; i < bits && 8 * i < count * bits; ++i) first[i * step] = (u8)(packed >> (8 * i));
  } else if (bits == 8) {
    *(GLOBAL u64*)first = packed;
  } else {
    *(GLOBAL u32*)first = (u32)packed;
  }
}
