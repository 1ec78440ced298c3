test('check', python, args: [files('../../abi/check'), '--library', libkeel], suite: 'abi', timeout: 120)
check_bindings = [files('../../bindings/generate'), '--check', '--library', libkeel]
test('bindings-are-current', python, args: check_bindings, suite: 'abi')
test(
  'stale-bindings-are-noticed',
  python,
  args: check_bindings + ['--output', meson.current_build_dir()],
  should_fail: true,
  suite: 'abi',
)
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
