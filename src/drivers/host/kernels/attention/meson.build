host_sources += files(
  '../../simd/attention.cpp',
  'attention_core.cpp',
  'attention_kernel.cpp',
  'attention_stretch.cpp',
  'attention_tiles.cpp',
  'fa_update.cpp',
  'paged_attention.cpp',
  'razor_attention.cpp',
  'relay_attention.cpp',
  'reshape_and_cache.cpp',
  'self_attention.cpp',
  'strided_rows.cpp',
)
