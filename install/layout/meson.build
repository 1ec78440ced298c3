# Where things are installed, and the relative paths by which they find each other, so that the prefix can move.
if get_option('wheel')
  inner_prefix = python.get_install_dir() / 'keel/prefix'
  install_dirs = {
    'bin': inner_prefix / 'bin',
    'include': inner_prefix / 'include',
    'lib': inner_prefix / 'lib',
    'man': inner_prefix / 'share/man',
  }
else
  install_dirs = {
    'bin': get_option('bindir'),
    'include': get_option('includedir'),
    'lib': get_option('libdir'),
    'man': get_option('mandir'),
  }
endif

ends = {
  'bin to lib': [install_dirs['bin'], install_dirs['lib']],
  'lib to bin': [install_dirs['lib'], install_dirs['bin']],
  'lib to include': [install_dirs['lib'], install_dirs['include']],
}
if with_python
  ends += {'package to lib': [python.get_install_dir() / 'keel', install_dirs['lib']]}
endif

# This is fs.relative_to(), which came with Meson 1.3.
route = {}
foreach name, pair : ends
  start = (get_option('prefix') / pair[0]).strip('/').split('/')
  goal = (get_option('prefix') / pair[1]).strip('/').split('/')
  shared = 0
  foreach part : start
    if part != goal.get(shared, '')
      break
    endif
    shared += 1
  endforeach
  steps = []
  foreach _ : range(shared, start.length())
    steps += '..'
  endforeach
  foreach index : range(shared, goal.length())
    steps += goal[index]
  endforeach
  route += {name: '/'.join(steps)}
endforeach
