// The tile shapes of each instruction set. Only those of AVX2 and AVX-512 were tuned on hardware.

#if defined(KEEL_BYTE_DOTS) && HWY_TARGET == HWY_AVX3
constexpr CodeShapes kShapes{.blocks = {.strip_rows = 6, .tile_multiplies = 22'000'000},
                             .exact = {.strip_rows = 6, .tile_multiplies = 24'000'000},
                             .streams = 6,
                             .bytes_ahead = 1536};
#else
constexpr CodeShapes kShapes{.blocks = {.strip_rows = 4, .tile_multiplies = 7'000'000},
                             .exact = {.strip_rows = 4, .tile_multiplies = 4'000'000},
                             .streams = 3,
                             .bytes_ahead = 768};
#endif
