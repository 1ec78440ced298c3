// Copies of planes: by rows, by transposing blocks, or one element at a time.

// For a longer run the C library has instructions that write whole lines without first reading them.
constexpr int64_t kLongCopy = 4096;

HWY_INLINE void copy_bytes(const std::byte* from, std::byte* to, int64_t count) {
  const hn::ScalableTag<uint8_t> tag;
  constexpr int64_t kStep = HWY_LANES(uint8_t);
  if (kStep == 1 || count < kStep || count > kLongCopy) {
    std::memcpy(to, from, count);
    return;
  }
  const auto move = [&](int64_t at) HWY_ATTR {
    hn::StoreU(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(from + at)), tag, reinterpret_cast<uint8_t*>(to + at));
  };
  // The first and last vectors overlap their neighbours, so that the stores between them are aligned.
  move(0);
  int64_t at = kStep - static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) % kStep);
  for (; at + 2 * kStep <= count; at += 2 * kStep) {
    move(at);
    move(at + kStep);
  }
  if (at + kStep < count) move(at);
  move(count - kStep);
}

HWY_INLINE void copy_line(const std::byte* from, std::byte* to) {
  const hn::ScalableTag<uint8_t> tag;
#pragma GCC unroll 4
  for (int64_t at = 0; at < kLineBytes; at += HWY_LANES(uint8_t)) {
    hn::StoreU(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(from + at)), tag, reinterpret_cast<uint8_t*>(to + at));
  }
}

// `count` is a line or more. What it fetches meanwhile lies so many bytes past each side.
HWY_INLINE void copy_far(const std::byte* from, int64_t from_ahead, Sink<std::byte> to, int64_t to_ahead,
                         int64_t count) {
  int64_t at = 0;
  if (to.reach == Reach::streamed && count % kLineBytes == 0) {
    for (; at < count; at += kLineBytes) {
      fetch_ahead<kLineBytes>(from + at, from_ahead);
      stream_lines<kLineBytes>(from + at, to.at + at);
    }
  } else if (count > kLongCopy) {
    std::memcpy(to.at, from, count);
  } else {
    for (; at + kLineBytes <= count; at += kLineBytes) {
      fetch_ahead<kLineBytes>(from + at, from_ahead);
      fetch_ahead<kLineBytes>(to.at + at, to_ahead);
      copy_line(from + at, to.at + at);
    }
    if (at < count) copy_line(from + count - kLineBytes, to.at + count - kLineBytes);
  }
}

// A short row's fetches go to a later row, and a long one's stay within it.
HWY_INLINE int64_t rows_ahead_for(int64_t count) {
  return count > kLongCopy ? 0 : (kFetchDistance + count - 1) / count;
}

HWY_NOINLINE void copy_far_rows(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                                int64_t rows, int64_t count, Reach reach) {
  const int64_t ahead = rows_ahead_for(count);
  for (int64_t row = 0; row < rows; ++row) {
    copy_far(from + row * from_stride, ahead > 0 ? ahead * from_stride : kFetchDistance, {to + row * to_stride, reach},
             ahead * to_stride, count);
  }
}

void copy_listed(const std::byte* const* from, std::byte* const* to, int64_t rows, int64_t count, Reach reach) {
  if (reach == Reach::near || count < kLineBytes) {
    for (int64_t row = 0; row < rows; ++row) copy_bytes(from[row], to[row], count);
    return;
  }
  const int64_t ahead = rows_ahead_for(count);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t later = std::min(row + ahead, rows - 1);
    copy_far(from[row], ahead > 0 ? from[later] - from[row] : kFetchDistance, {to[row], reach}, to[later] - to[row],
             count);
  }
}

template <class Word>
void copy_elements(PlaneCopy plane, const std::byte* from, std::byte* to) {
  if (plane.columns < 8 && plane.rows > plane.columns) {  // The longer loop goes inside.
    plane = {
        sizeof(Word), plane.columns, plane.rows, {plane.from.column, plane.from.row}, {plane.to.column, plane.to.row}};
  }
  for (int64_t row = 0; row < plane.rows; ++row) {
    const std::byte* const source = from + row * plane.from.row;
    std::byte* const target = to + row * plane.to.row;
#pragma GCC unroll 4
    for (int64_t i = 0; i < plane.columns; ++i) {
      std::memcpy(target + i * plane.to.column, source + i * plane.from.column, sizeof(Word));
    }
  }
}

#if HWY_TARGET != HWY_SCALAR

// Shuffles are cheap only within 128 bits, so a wider vector is loaded in halves that are transposed side by side.
template <class Word>
struct Transposer {
  using Tag = hn::CappedTag<Word, 32 / sizeof(Word)>;
  static constexpr int64_t kRows = 16 / sizeof(Word);
  static constexpr int64_t kColumns = hn::MaxLanes(Tag());
  // A block is transposed into a buffer in the first cache. Strides of a power of two would otherwise evict lines
  // that are only partly read or written.
  static constexpr int64_t kBlockRows = 64;
  static constexpr int64_t kBlockColumns = 256 / sizeof(Word);

  static HWY_INLINE hn::Vec<Tag> load_column(const std::byte* from, [[maybe_unused]] int64_t stride) {
    const hn::Full128<Word> half;
    const auto lower = hn::LoadU(half, reinterpret_cast<const Word*>(from));
    if constexpr (kColumns == kRows) {
      return lower;
    } else {
      return hn::Combine(Tag(), hn::LoadU(half, reinterpret_cast<const Word*>(from + kRows * stride)), lower);
    }
  }

  static HWY_INLINE void patch(const std::byte* from, int64_t stride, Word* to) {
    hn::Vec<Tag> rows[kRows];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kRows; ++i) rows[i] = load_column(from + i * stride, stride);
#pragma GCC unroll 4
    for (int64_t round = 1; round < kRows; round *= 2) {
      hn::Vec<Tag> shuffled[kRows];
#pragma GCC unroll 8
      for (int64_t i = 0; i < kRows / 2; ++i) {
        shuffled[2 * i] = hn::InterleaveLower(Tag(), rows[i], rows[i + kRows / 2]);
        shuffled[2 * i + 1] = hn::InterleaveUpper(Tag(), rows[i], rows[i + kRows / 2]);
      }
#pragma GCC unroll 16
      for (int64_t i = 0; i < kRows; ++i) rows[i] = shuffled[i];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kRows; ++i) hn::StoreU(rows[i], Tag(), to + i * kBlockColumns);
  }

  // Patches and blocks at an edge step back to overlap the one before, so none is partial.
  static void block(const PlaneCopy& plane, const std::byte* from, std::byte* to, int64_t rows, int64_t columns) {
    HWY_ALIGN Word buffer[kBlockRows * kBlockColumns];
    const int64_t stride = plane.from.column;
    for (int64_t next_column = 0; next_column < columns; next_column += kColumns) {
      const int64_t column = std::min(next_column, columns - kColumns);
      for (int64_t i = 0; plane.reach != Reach::near && i < kColumns; ++i) {
        fetch_ahead<kBlockRows * sizeof(Word)>(from + (column + i) * stride, kColumns * stride);
      }
      for (int64_t next_row = 0; next_row < rows; next_row += kRows) {
        const int64_t row = std::min(next_row, rows - kRows);
        patch(from + column * stride + row * sizeof(Word), stride, buffer + row * kBlockColumns + column);
      }
    }
    if (plane.reach != Reach::near && columns == kBlockColumns) {
      constexpr int64_t kBytes = kBlockColumns * sizeof(Word);
      return copy_far_rows(reinterpret_cast<const std::byte*>(buffer), kBytes, to, plane.to.row, rows, kBytes,
                           plane.reach);
    }
    for (int64_t row = 0; row < rows; ++row) {
      copy_bytes(reinterpret_cast<const std::byte*>(buffer + row * kBlockColumns), to + row * plane.to.row,
                 columns * sizeof(Word));
    }
  }

  static void all(const PlaneCopy& plane, const std::byte* from, std::byte* to) {
    constexpr int64_t kSize = sizeof(Word);
    for (int64_t next_row = 0; next_row < plane.rows; next_row += kBlockRows) {
      const int64_t row = std::min(next_row, plane.rows - kRows);
      for (int64_t next_column = 0; next_column < plane.columns; next_column += kBlockColumns) {
        const int64_t column = std::min(next_column, plane.columns - kColumns);
        block(plane, from + column * plane.from.column + row * kSize, to + row * plane.to.row + column * kSize,
              std::min(kBlockRows, plane.rows - row), std::min(kBlockColumns, plane.columns - column));
      }
    }
  }
};

#endif

template <class Word>
void copy_words(const PlaneCopy& plane, const std::byte* from, std::byte* to) {
#if HWY_TARGET != HWY_SCALAR
  if (plane.from.row == sizeof(Word) && plane.to.column == sizeof(Word) && plane.rows >= Transposer<Word>::kRows &&
      plane.columns >= Transposer<Word>::kColumns) {
    return Transposer<Word>::all(plane, from, to);
  }
#endif
  copy_elements<Word>(plane, from, to);
}

void copy(const PlaneCopy& given, const std::byte* from, std::byte* to) {
  const PlaneCopy plane = given;  // A copy cannot alias `to`, so it stays in registers.
  const int64_t size = plane.element_size;
  if (plane.from.column == size && plane.to.column == size && plane.columns > 4) {
    if (plane.reach != Reach::near && plane.columns * size >= kLineBytes) {
      return copy_far_rows(from, plane.from.row, to, plane.to.row, plane.rows, plane.columns * size, plane.reach);
    }
    for (int64_t row = 0; row < plane.rows; ++row) {
      copy_bytes(from + row * plane.from.row, to + row * plane.to.row, plane.columns * size);
    }
    return;
  }
  if (size == 1) return copy_words<uint8_t>(given, from, to);
  if (size == 2) return copy_words<uint16_t>(given, from, to);
  if (size == 4) return copy_words<uint32_t>(given, from, to);
  copy_words<uint64_t>(given, from, to);
}
