// Rows of panels, as vectors.

// Transposes each 128-bit block of the four. With one lane there is nothing to do.
HWY_INLINE void transpose_fours([[maybe_unused]] V (&rows)[4]) {
#if HWY_TARGET != HWY_SCALAR
  const V even_low = hn::InterleaveLower(kF, rows[0], rows[2]);
  const V even_high = hn::InterleaveUpper(kF, rows[0], rows[2]);
  const V odd_low = hn::InterleaveLower(kF, rows[1], rows[3]);
  const V odd_high = hn::InterleaveUpper(kF, rows[1], rows[3]);
  rows[0] = hn::InterleaveLower(kF, even_low, odd_low);
  rows[1] = hn::InterleaveUpper(kF, even_low, odd_low);
  rows[2] = hn::InterleaveLower(kF, even_high, odd_high);
  rows[3] = hn::InterleaveUpper(kF, even_high, odd_high);
#endif
}

template <keel_dtype kDtype>
HWY_INLINE void load_panel_row(const std::byte* row, V& first, V& second) {
  if constexpr (kDtype == KEEL_BF16) {
    const Bits words = hn::LoadU(kI, reinterpret_cast<const int32_t*>(row));
    first = hn::BitCast(kF, hn::ShiftLeft<16>(words));
    second = hn::BitCast(kF, words & bits(0xFFFF'0000));
  } else if constexpr (kDtype == KEEL_F16) {
    first = load_f16(row);
    second = load_f16(row + 2 * kLanes);
  } else {
    first = load(reinterpret_cast<const float*>(row));
    second = load(reinterpret_cast<const float*>(row) + kLanes);
  }
}
