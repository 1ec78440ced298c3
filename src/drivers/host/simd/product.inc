// Products of many rows, which take as long as their arithmetic.
//
// The weights go by in pieces. Widening 16 bits takes the multipliers' time, so the first strip of rows leaves a piece
// in the first-level cache as f32, and the others read that.

constexpr int kStrip = kShape.strip_rows;
constexpr int64_t kPieceTerms = kShape.piece_depth / kTermDepth;
constexpr int64_t kWideBytes = kPieceTerms * kTermBytes<kReady>;  // One panel of a piece.

// With no more rows, their next terms stay in the first-level cache once the processor has fetched them by itself.
constexpr int64_t kNearRows = 4 * kShape.strip_rows;

// A piece of AVX-512 takes half of the first-level cache, so the next one waits in the second. And its steps are long
// enough to fetch the next strip a row at a time, which leaves the arithmetic's own loads less to wait behind.
constexpr bool kFetchesGently = HWY_TARGET == HWY_AVX3 && kTermDepth == 1;

// Fetches the next piece during the arithmetic of this one: four lines at a time, from its panels in step.
struct PieceFetch {
  static constexpr int kLines = 4 / kShape.piece_panels;  // Of each.

  HWY_INLINE void fetch() {
    if (next >= end) return;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i)
      __builtin_prefetch(next + i / kLines * panel_bytes + i % kLines * 64, 0, kFetchesGently ? 2 : 3);
    next += step;
  }

  const std::byte* next = nullptr;
  const std::byte* end = nullptr;
  int64_t panel_bytes = 0;
  int64_t step = 0;
};

// Some terms of some rows and panels.
struct Block {
  FloatRows a;
  const std::byte* b;
  int64_t panel_bytes;
  std::byte* wide;  // Where 16-bit weights are left as f32.
  int64_t terms;
  float* c;
  int64_t column;
  bool accumulates;
  bool finishes;
  bool fetches_rows;  // Those of the next strip.
};

// Calls `body(sum, place, column)` for each vector of a block.
template <int kRows, int kVectors, class Body>
HWY_INLINE void for_each_sum(V (&sums)[kRows][kVectors], float* c, int64_t c_stride, Body body) {
#pragma GCC unroll 12
  for (int row = 0; row < kRows; ++row, c += c_stride) {
    c = opaque(c);
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) body(sums[row][i], c + i * kLanes, i * kLanes);
  }
}

// The sums stay in registers for a run of terms, and are then added to `c`.
template <keel_dtype kDtype, int kRows, int kPanels>
HWY_NOINLINE HWY_FLATTEN void multiply_block(const Product& product, const Block& block, PieceFetch& fetching) {
  StripColumn<kRows> a(block.a.first, block.a.stride);
  const std::byte* b = block.b;
  std::byte* wide = block.wide;
  const int64_t panel_bytes = block.panel_bytes;
  PieceFetch ahead = fetching;
  float* const c = block.c;
  const int64_t c_stride = product.c_stride;
  bool accumulates = block.accumulates;
  int64_t left = block.terms;

  const auto load_weights = [&](int term, V(&weights)[2 * kPanels]) HWY_ATTR {
#pragma GCC unroll 4
    for (int panel = 0; panel < kPanels; ++panel) {
      load_term<kDtype>(b + panel * panel_bytes + term * kTermBytes<kDtype>, weights[2 * panel],
                        weights[2 * panel + 1]);
      if constexpr (kDtype != kReady) {
        auto* const to = reinterpret_cast<float*>(wide + panel * kWideBytes) + term * kPanel;
        hn::Store(weights[2 * panel], kF, to);
        hn::Store(weights[2 * panel + 1], kF, to + kLanes);
      }
    }
  };
  const auto advance = [&](int64_t terms) HWY_ATTR {
    a.advance(terms);
    b = opaque(b + terms * kTermBytes<kDtype>);
    wide += terms * kTermBytes<kReady>;
  };

  do {
    const int64_t a_stride = block.a.stride;
    const float* next_row = a[0] + kStrip * a_stride;
    const auto fetch_row = [&] {
      __builtin_prefetch(next_row);
      __builtin_prefetch(next_row + 16);
      next_row += a_stride;
    };
    if (!kFetchesGently && kRows == kStrip && block.fetches_rows) {
#pragma GCC unroll 12
      for (int i = 0; i < kStrip; ++i) fetch_row();
    }
    const int64_t terms = std::min(kRunTerms, left);
    left -= terms;
    V sums[kRows][2 * kPanels];
#pragma GCC unroll 32
    for (int i = 0; i < kRows * 2 * kPanels; ++i) sums[i / (2 * kPanels)][i % (2 * kPanels)] = hn::Zero(kF);
    for (int64_t i = terms / kTermsAtOnce; i > 0; --i, advance(kTermsAtOnce)) {
      ahead.fetch();
      if (kFetchesGently && kRows == kStrip && i > kRunTerms / kTermsAtOnce - kStrip) fetch_row();
      add_terms<kTermsAtOnce>(sums, a, load_weights);
    }
    for (int64_t i = terms % kTermsAtOnce; i > 0; --i, advance(1)) add_terms<1>(sums, a, load_weights);

    if (accumulates) for_each_sum(sums, c, c_stride, [](V& sum, float* at, int64_t) HWY_ATTR { sum += load(at); });
    if (left == 0 && block.finishes) {
      const Finish finish = product.finish;
      for_each_sum(sums, c, c_stride, [&](V& sum, float*, int64_t column) HWY_ATTR {
        sum = finished(sum, finish, block.column + column);
      });
    }
    for_each_sum(sums, c, c_stride, [](V& sum, float* at, int64_t) HWY_ATTR { hn::StoreU(sum, kF, at); });
    accumulates = true;
  } while (left > 0);
  fetching.next = ahead.next;
}

// One strip's blocks in a piece of `panels`.
template <keel_dtype kDtype, int kRows, int kPanels = kShape.block_panels>
HWY_INLINE void multiply_strip(const Product& product, Block block, int64_t panels, PieceFetch& ahead) {
  for (; panels >= kPanels; panels -= kPanels) {
    multiply_block<kDtype, kRows, kPanels>(product, block, ahead);
    block.b += kPanels * block.panel_bytes;
    block.wide += kPanels * kWideBytes;
    block.c += kPanels * kPanel;
    block.column += kPanels * kPanel;
    block.fetches_rows = false;
  }
  if constexpr (kPanels > 1) multiply_strip<kDtype, kRows, kPanels - 1>(product, block, panels, ahead);
}

template <int kRows = kStrip>
HWY_INLINE void multiply_wide_strip(const Product& product, const Block& block, int64_t rows, int64_t panels,
                                    PieceFetch& ahead) {
  if (rows == kRows) return multiply_strip<kReady, kRows>(product, block, panels, ahead);
  if constexpr (kRows > 1) multiply_wide_strip<kRows - 1>(product, block, rows, panels, ahead);
}

template <keel_dtype kDtype>
void widen_piece(const Block& piece, int64_t panels) {
  for (int64_t panel = 0; panel < panels; ++panel) {
    auto* to = reinterpret_cast<float*>(piece.wide + panel * kWideBytes);
    for (int64_t term = 0; term < piece.terms; ++term, to += kPanel) {
      V first;
      V second;
      load_term<kDtype>(piece.b + panel * piece.panel_bytes + term * kTermBytes<kDtype>, first, second);
      hn::Store(first, kF, to);
      hn::Store(second, kF, to + kLanes);
    }
  }
}

// Aims at what follows the piece that has `terms` from `term` on, of `panels` from `panel` on.
template <keel_dtype kDtype>
HWY_INLINE void aim(PieceFetch& ahead, const Product& product, int64_t panel, int64_t panels, int64_t term,
                    int64_t terms) {
  const int64_t all_terms = product.depth / kTermDepth;
  if (product.upcoming) {
    ahead.panel_bytes = panels * terms * kTermBytes<kDtype> / kShape.piece_panels;
    ahead.next = product.upcoming + (panel * all_terms + panels * term) * kTermBytes<kDtype>;
    ahead.end = ahead.next + ahead.panel_bytes;
    return;
  }
  const int64_t coming = term + terms < all_terms ? term + terms : 0;
  ahead.panel_bytes = product.b_panel_bytes;
  ahead.next = product.b + (coming > 0 ? panel : panel + panels) * product.b_panel_bytes + coming * kTermBytes<kDtype>;
  ahead.end = ahead.next + std::min<int64_t>(kPieceTerms, all_terms - coming) * kTermBytes<kDtype>;
}

template <keel_dtype kDtype>
void multiply_pieces(const Product& product) {
  HWY_ALIGN std::byte wide[kDtype == kReady ? 1 : kShape.piece_panels * kWideBytes];
  Factors<kStrip, kPieceTerms> factors;
  const int64_t all_terms = product.depth / kTermDepth;
  const int64_t pieces = std::max<int64_t>(divide_up(all_terms, kPieceTerms), 1);
  const int64_t touched_rows = divide_up(kStrip, pieces);  // Of each strip, in each piece.
  // The blocks share the fetching, so that memory is busy all the while. But asking for a line many times is a waste.
  const int64_t blocks =
      divide_up(std::max<int64_t>(product.rows, 1), kStrip) * kShape.piece_panels / kShape.block_panels;
  constexpr int64_t kMostStep = 64 * PieceFetch::kLines;
  PieceFetch ahead{.step = std::clamp(divide_up(kTermsAtOnce * kTermBytes<kDtype>, blocks), kMostStep / 4, kMostStep)};
  for (int64_t panel = 0; panel < product.panels; panel += kShape.piece_panels) {
    const int64_t panels = std::min<int64_t>(kShape.piece_panels, product.panels - panel);
    for (int64_t piece = 0; piece < pieces; ++piece) {
      const int64_t term = piece * kPieceTerms;
      Block block{.b = product.b + panel * product.b_panel_bytes + term * kTermBytes<kDtype>,
                  .panel_bytes = product.b_panel_bytes,
                  .wide = wide,
                  .terms = std::min<int64_t>(kPieceTerms, all_terms - term),
                  .c = product.c + panel * kPanel,
                  .column = panel * kPanel,
                  .accumulates = product.accumulate || piece > 0,
                  .finishes = piece + 1 == pieces && (product.finish.bias || product.finish.rectifies)};
      if (product.streaming) aim<kDtype>(ahead, product, panel, panels, term, block.terms);
      const auto use_wide = [&] {
        block.b = wide;
        block.panel_bytes = kWideBytes;
      };
      if (kDtype != kReady && product.rows < kStrip) {
        widen_piece<kDtype>(block, panels);
        use_wide();
      }
      for (int64_t row = 0; row < product.rows; row += kStrip) {
        const int64_t rows = std::min<int64_t>(kStrip, product.rows - row);
        // A strip ahead, in case that `c` is among them.
        const int64_t touched = row + kStrip + piece * touched_rows;
        if (piece * touched_rows < kStrip) {
          if (row == 0)
            fetch_touched(product.touched_next, touched - kStrip,
                          std::min(touched - kStrip + touched_rows, product.rows), block.column, panels * kPanel);
          fetch_touched(product.touched_next, touched, std::min(touched + touched_rows, product.rows), block.column,
                        panels * kPanel);
        }
        block.a =
            factors.of({product.a + row * product.a_stride + term * kTermDepth, product.a_stride}, rows, block.terms);
        block.fetches_rows = kTermDepth == 1 && row + kStrip < product.rows && product.rows > kNearRows;
        if (kDtype != kReady && row == 0 && rows == kStrip) {
          multiply_strip<kDtype, kStrip>(product, block, panels, ahead);
          use_wide();
        } else {
          multiply_wide_strip(product, block, rows, panels, ahead);
        }
        block.c += kStrip * product.c_stride;
      }
    }
  }
}

template <keel_dtype kDtype>
void multiply_as(const Product& product) {
  suits_streams<kDtype>(product) ? multiply_streams<kDtype>(product) : multiply_pieces<kDtype>(product);
}

void multiply(const Product& product) {
  if (product.b_dtype == KEEL_BF16) return multiply_as<KEEL_BF16>(product);
  if constexpr (kTermDepth == 1) {
    if (product.b_dtype == KEEL_F16) return multiply_as<KEEL_F16>(product);
  }
  multiply_as<KEEL_F32>(product);
}
