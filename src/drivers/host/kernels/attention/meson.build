host_sources += files(
  'attention_block.cpp',
  'paged_attention.cpp',
  'reshape_and_cache.cpp',
)
