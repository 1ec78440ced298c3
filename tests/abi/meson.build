test('check', python, args: [files('../../abi/check'), '--library', libkeel], suite: 'abi', timeout: 120)
test(
  'mutations',
  python,
  args: [files('run_mutations.py'), libkeel],
  env: abicheck_env,
  protocol: 'tap',
  suite: 'abi',
  timeout: 300,
)
