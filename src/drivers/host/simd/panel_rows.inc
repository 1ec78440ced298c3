// Rows of panels, as vectors.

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
