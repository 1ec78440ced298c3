// Running sums. Integers are unsigned here, so that they wrap.

template <class T>
HWY_INLINE T get_item(const void* array, int64_t index) {
  T item;
  std::memcpy(&item, static_cast<const std::byte*>(array) + index * sizeof item, sizeof item);
  return item;
}

template <class T>
HWY_INLINE void put_item(T item, void* array, int64_t index) {
  std::memcpy(static_cast<std::byte*>(array) + index * sizeof item, &item, sizeof item);
}

void scan_floats_along(const float* x, float* y, int64_t count, void* carry) {
  auto total = get_item<double>(carry, 0);
  int64_t first = 0;
#if HWY_TARGET != HWY_SCALAR && HWY_HAVE_FLOAT64
  static_assert(kScanGroup * sizeof(float) == 16, "lanes shift within blocks of 128 bits");
  const hn::CappedTag<double, kScanGroup> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  auto totals = hn::Set(wide, total);
  for (; first + kLanes <= count; first += kLanes) {
    const V terms = load(x + first);
    V sums = terms;
#pragma GCC unroll 4
    for (int64_t i = 1; i < kScanGroup; ++i) sums = hn::ShiftLeftLanes<1>(kF, sums) + terms;
    HWY_ALIGN float lanes[kLanes];
    hn::Store(sums, kF, lanes);
#pragma GCC unroll 4
    for (int64_t group = 0; group < kLanes; group += kScanGroup) {
#pragma GCC unroll 2
      for (int64_t i = group; i < group + kScanGroup; i += hn::MaxLanes(wide)) {
        const auto after = totals + hn::PromoteTo(wide, hn::Load(narrow, lanes + i));
        hn::StoreU(hn::DemoteTo(narrow, after), narrow, y + first + i);
      }
      totals = totals + hn::PromoteTo(wide, hn::Set(narrow, lanes[group + kScanGroup - 1]));
    }
  }
  total = hn::GetLane(totals);
#endif
  for (; first < count; first += kScanGroup) {
    float sum = 0;
    for (int64_t i = first; i < std::min(first + kScanGroup, count); ++i) {
      sum += x[i];
      y[i] = static_cast<float>(total + sum);
    }
    total += sum;
  }
  put_item(total, carry, 0);
}

template <class Word>
void scan_words_along(const void* x, void* y, int64_t count, void* carry) {
  auto total = get_item<Word>(carry, 0);
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) put_item(total += get_item<Word>(x, i), y, i);
  put_item(total, carry, 0);
}

void scan_along(keel_dtype dtype, const void* x, void* y, int64_t count, void* carry) {
  if (dtype == KEEL_I32) return scan_words_along<uint32_t>(x, y, count, carry);
  if (dtype == KEEL_I64) return scan_words_along<uint64_t>(x, y, count, carry);
  scan_floats_along(static_cast<const float*>(x), static_cast<float*>(y), count, carry);
}

// Scans as many columns from `first` on as make whole vectors of totals, and gives the next.
template <class Item, class Totals>
HWY_INLINE int64_t scan_columns(const void* const* x, void* const* y, int64_t rows, void* carries, int64_t first,
                                int64_t width) {
  const Totals wide;
  const hn::Rebind<Item, Totals> items;
  constexpr int64_t kStep = hn::MaxLanes(Totals());
  for (; first + kStep <= width; first += kStep) {
    auto* const carry = static_cast<hn::TFromD<Totals>*>(carries) + first;
    const auto before = hn::LoadU(wide, carry);
    auto after = before;
    auto sum = hn::Zero(items);
    for (int64_t row = 0; row < rows; ++row) {
      sum = sum + hn::LoadU(items, static_cast<const Item*>(x[row]) + first);
      Item* const target = static_cast<Item*>(y[row]) + first;
      if constexpr (std::is_floating_point_v<Item>) {
        after = before + hn::PromoteTo(wide, sum);
        hn::StoreU(hn::DemoteTo(items, after), items, target);
      } else {
        after = before + sum;
        hn::StoreU(after, items, target);
      }
    }
    hn::StoreU(after, wide, carry);
  }
  return first;
}

template <class Item, class Total>
void scan_rows(const void* const* x, void* const* y, int64_t rows, void* carries, int64_t width) {
  const int64_t rest = scan_columns<Item, hn::ScalableTag<Total>>(x, y, rows, carries, 0, width);
  scan_columns<Item, hn::CappedTag<Total, 1>>(x, y, rows, carries, rest, width);
}

void scan_across(keel_dtype dtype, const void* const* x, void* const* y, int64_t rows, void* carries, int64_t width) {
  if (dtype == KEEL_I32) return scan_rows<uint32_t, uint32_t>(x, y, rows, carries, width);
  if (dtype == KEEL_I64) return scan_rows<uint64_t, uint64_t>(x, y, rows, carries, width);
  scan_rows<float, double>(x, y, rows, carries, width);
}
