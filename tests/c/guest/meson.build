guest_suite = executable(
  'guest-suite',
  'census.c', 'copies.c', 'forks.c', 'hosts.c', 'loading.c', 'rounds.c', 'work.c',
  c_args: ucx.found() ? '-DWITH_UCX' : [],
  link_with: support,
  dependencies: suite_dep,
)
guest_needs = [libkeel, built_plugins, test_plugins]

if get_option('b_sanitize') == 'none'
  guest_needs += shared_module('cpp-locale', 'cpp_locale.cpp', name_prefix: '')
  # tests/python/hosting runs it, once Cargo has built the plugin in Rust.
  executable('effect-rounds', 'census.c', 'effect_rounds.c', link_with: support, dependencies: suite_dep)
  foreach language, encoding : {'tr_TR': 'ISO-8859-9', 'ps_AF': 'UTF-8'}
    if import('fs').exists('/usr/share/i18n/locales' / language)
      guest_needs += custom_target(
        output: language + '.' + encoding,
        command: ['localedef', '--no-archive', '--inputfile', language, '--charmap', encoding, '@OUTPUT@'],
        build_by_default: true,
      )
    endif
  endforeach

  # The sweep makes every call. The suites that count wake-ups or measure shares of time would notice the signals.
  foreach name : ['custom', 'profile'] + (get_option('accelerators') ? ['sweep'] : [])
    test(
      name + '-in-an-awkward-host',
      suite_programs[name],
      depends: [guest_needs, demo_plugin, cann_double],
      env: {'KEEL_TEST_AWKWARD_HOST': '1'},
      protocol: 'tap',
      suite: 'c',
      timeout: 300,
    )
  endforeach
endif

test('guest', guest_suite, depends: guest_needs, env: sanitizer_env, protocol: 'tap', suite: 'c', timeout: 300)
