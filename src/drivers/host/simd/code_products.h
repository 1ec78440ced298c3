// Matrix products whose weights are panels of codes.
#pragma once

#include "drivers/host/simd/products.h"

namespace keel::host {

// A quantised weight from some panel on. Each row of `scales` goes with a group of depth, as does each code of `zeros`.
struct CodePanels {
  Panels codes;
  Panels scales;
  Panels zeros;  // May be empty.
  int64_t group;

  [[nodiscard]] int32_t bits() const { return codes.dtype == KEEL_U8 ? 4 : 8; }
};

// Floats that have been quantised, for weights of one width.
struct Block {
  int8_t codes[kBlockCodes];  // For 4 bits, each eight has its even ones first.
  float scale;
  int32_t correction;  // Where a sum starts. It takes away what the weights' flipped sign bits add.
};

// A row of i8 is made of groups for an exact product: this header, and then the codes, as that product wants them.
struct ExactGroup {
  float scale;
  int32_t sum;
};

// c = a·b, with at least one row. Each group's or block's products are summed exactly, and those sums are scaled and
// added in order.
struct CodeProduct {
  const std::byte* a;
  int64_t a_row_bytes;
  int64_t rows;
  int64_t depth;
  CodePanels b;
  int64_t panels;
  float* c;
  int64_t c_stride;
  bool streaming;                           // `b` comes from main memory, and the panels after it are next.
  std::array<FloatRows, 2> touched_next{};  // As in a Product.
};

// How one instruction set wants its products cut up.
struct CodeShapes {
  struct Form {
    int32_t strip_rows;       // The rows of `a` that a product works on at once.
    int64_t tile_multiplies;  // About 100 µs of them.
  };

  Form blocks;
  Form exact;
  int64_t streams;      // How many runs of panels a thread reads from memory side by side.
  int64_t bytes_ahead;  // How far ahead each is fetched.
};

struct CodeProducts {
  CodeShapes shapes;
  // The last block is padded with zeros. One with NaN or infinity gets the scale NaN.
  void (*make_blocks)(const float* x, int64_t count, int32_t bits, Block* blocks);
  // `a` is Blocks. No block straddles two groups.
  void (*multiply_blocks)(const CodeProduct& product);
  int64_t (*exact_group_bytes)(int64_t group, int32_t bits);
  // Makes group number `index` from its codes.
  void (*make_exact)(const int8_t* x, int64_t group, int64_t index, int32_t bits, float scale, std::byte* to);
  // `a` is ExactGroups.
  void (*multiply_exact)(const CodeProduct& product);
  // Rows `first` to `first + count` of a panel, as f32.
  void (*expand)(const CodePanels& weight, int64_t panel, int64_t first, int64_t count, float* to);
};

const CodeProducts& code_products_of(const Simd& simd);

}  // namespace keel::host
