// Products with a panel whose rows each say which column of `a` they multiply.

// A block that is only a vector wide takes more rows, to have enough independent sums.
template <int kRows, int kVectors>
HWY_NOINLINE void multiply_sparse_strip(const SparseProduct& product, const float* a, float* c) {
  const int64_t a_stride = product.a_stride;
  for (int64_t k = 0; k < product.depth;) {
    V sums[kRows][kVectors];
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(kF);
    for (const int64_t end = std::min(k + kSumRun, product.depth); k < end; ++k) {
      const float* const column = a + product.columns[k];
      const V weights[2] = {load(product.b + k * kPanel), load(product.b + k * kPanel + (kVectors - 1) * kLanes)};
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const Factor factor = factor_of(column[row * a_stride]);
#pragma GCC unroll 2
        for (int i = 0; i < kVectors; ++i) sums[row][i] = add_times(sums[row][i], factor, weights[i]);
      }
    }
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
      for (int i = 0; i < kVectors; ++i) {
        float* const total = c + row * kPanel + i * kLanes;
        hn::StoreU(sums[row][i] + load(total), kF, total);
      }
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void multiply_sparse_rows(const SparseProduct& product, int64_t row = 0) {
  for (; row + kRows <= product.rows; row += kRows) {
    multiply_sparse_strip<kRows, kVectors>(product, product.a + row * product.a_stride, product.c + row * kPanel);
  }
  if constexpr (kRows > 1) multiply_sparse_rows<kRows / 2, kVectors>(product, row);
}

void multiply_sparse(const SparseProduct& product) {
  if (product.outputs <= kLanes) return multiply_sparse_rows<8, 1>(product);
  multiply_sparse_rows<kStripRows, 2>(product);
}
