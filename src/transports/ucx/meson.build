# Only UCX's headers are used. The plugin loads the library through Keel, which can then say why it is missing.
ucx = dependency('ucx', version: '>=1.13', required: get_option('ucx'))
if ucx.found()
  plugins += {
    'keel-transport-ucx': {
      'sources': files(
        'channel.cpp', 'connection.cpp', 'library.cpp', 'meeting.cpp', 'process.cpp', 'receiving.cpp', 'sending.cpp',
        'socket.cpp', 'table.cpp',
      ),
      'dependencies': [ucx.partial_dependency(includes: true, compile_args: true).as_system()],
      'arguments': ['-DKEEL_UCX_FOLDER="@0@"'.format(ucx.get_variable('libdir'))],
    },
  }
endif
