#include "drivers/gpu/operators/products/linear.h"
#include "drivers/gpu/operators/products/tiling.h"

namespace keel::gpu {

void plan_linear_sparse(Steps& steps, const Node& node) {
  const Operand x = steps.read(node["x"], {-1});
  const Operand values = steps.read(node["values"]);
  const Operand y = steps.write(node["y"], {-1});
  const int64_t rows = x.size(0);
  const int64_t blocks = values.size(0);
  const int64_t height = values.size(1);
  const int64_t depth = values.size(2);
  const int64_t block_rows = y.size(1) / height;
  const int64_t block_columns = x.size(1) / depth;
  const auto by_block_row = [&](const Operand& operand, int64_t count) {
    return as_stack(operand.reshaped(std::array{count, block_rows, height}).value().swapped(0, 1));
  };

  const Check bad_offsets = steps.check([blocks](int64_t first, int64_t end) {
    return format("'row_offsets': expected entries that rise from 0 to at most {}, got {} and then {}", blocks, first,
                  end);
  });
  const Check bad_column = steps.check([block_columns](int64_t column, int64_t /*unused*/) {
    return format("'block_cols': expected one of the {} block columns, got {}", block_columns, column);
  });
  // Tiles suit the average block row.
  const int64_t runs = divide_up(blocks, block_rows) * divide_up(depth, Tiling::kRun);
  const Tiling tiling = Tiling::of(steps.traits(), {block_rows, rows, height, runs, x.dtype() == KEEL_I8});
  const int64_t row_tiles = divide_up(rows, tiling.rows());
  const int64_t column_tiles = divide_up(height, tiling.columns());
  const Cost cost{.bytes = static_cast<double>(x.bytes() + values.bytes() + y.bytes()),
                  .flops = 2 * static_cast<double>(rows) * static_cast<double>(values.count())};
  steps.run(Tiling::kernel(steps.traits(), "sparse_product.cl", "sparse_product"),
            block_rows * row_tiles * column_tiles, cost,
            {as_stack(x),
             as_stack(values),
             steps.read(node["block_cols"]),
             steps.read(node["row_offsets"]),
             by_block_row(steps.read(node["weight_scale"]), 1),
             as_stack(row_scales(steps, node)),
             by_block_row(steps.read(node["bias"]), 1),
             by_block_row(y, rows),
             bad_offsets,
             bad_column,
             rows,
             blocks,
             block_columns,
             height,
             depth,
             Hint{tiling.lane_shift},
             tiling.across_shift,
             tiling.place_shift,
             row_tiles,
             column_tiles});
}

}  // namespace keel::gpu
