# scripts/fuzz runs it.
executable('fuzz-model-file', 'model_file.c', 'mutate.c', c_args: '-D_GNU_SOURCE', dependencies: keel_dep)
