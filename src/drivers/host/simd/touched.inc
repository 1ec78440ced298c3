// Asks for what the caller of a product will touch next, in rows `first` to `end` of some columns.

HWY_INLINE void fetch_touched(const std::array<FloatRows, 2>& touched_next, int64_t first, int64_t end, int64_t column,
                              int64_t columns) {
  for (const FloatRows& touched : touched_next) {
    for (int64_t row = first; touched.first && row < end; ++row) {
      const float* const start = touched.first + row * touched.stride + column;
      for (int64_t i = 0; i < columns; i += kLineBytes / 4) __builtin_prefetch(start + i, 0, 2);
    }
  }
}
