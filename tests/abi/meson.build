test('check', python, args: [files('../../abi/check'), '--library', libkeel], suite: 'abi', timeout: 120)
test('bindings-are-current', python, args: [files('../../bindings/generate'), '--check', '--library', libkeel], suite: 'abi')
test(
  'mutations',
  python,
  args: [files('run_mutations.py'), libkeel],
  env: abicheck_env,
  protocol: 'tap',
  suite: 'abi',
  timeout: 300,
)

# The tests compile their own edited copies. This puts the original in compile_commands.json, for the linter.
static_library('stub-schemas', 'stub_schemas.c', include_directories: public_include, build_by_default: false)
