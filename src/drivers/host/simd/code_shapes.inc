// The tile shapes of each instruction set. Only those of AVX2 and AVX-512 were tuned on hardware.

#if defined(KEEL_BYTE_DOTS) && HWY_TARGET == HWY_AVX3
constexpr CodeShapes kShapes{.blocks = {.strip_rows = 6, .tile_multiplies = 22'000'000},
                             .exact = {.strip_rows = 12, .tile_multiplies = 26'000'000},
                             .streams = 6,
                             .bytes_ahead = 1536};
#elif defined(KEEL_BYTE_DOTS) && HWY_ARCH_ARM_A64
// A row takes five registers: two totals, two sums and half a block. Tiles are reckoned for a Neoverse N1.
constexpr CodeShapes kShapes{.blocks = {.strip_rows = 4, .tile_multiplies = 5'000'000},
                             .exact = {.strip_rows = 8, .tile_multiplies = 6'000'000},
                             .streams = 4,
                             .bytes_ahead = 768};
#elif HWY_ARCH_ARM_A64
// A row takes six registers: two totals and four sums. Tiles are reckoned for a Cortex-A72.
constexpr CodeShapes kShapes{.blocks = {.strip_rows = 3, .tile_multiplies = 1'000'000},
                             .exact = {.strip_rows = 4, .tile_multiplies = 700'000},
                             .streams = 2,
                             .bytes_ahead = 512};
#else
constexpr CodeShapes kShapes{.blocks = {.strip_rows = 4, .tile_multiplies = 7'000'000},
                             .exact = {.strip_rows = 4, .tile_multiplies = 4'000'000},
                             .streams = 3,
                             .bytes_ahead = 768};
#endif
