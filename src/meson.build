library_args = cpp.get_supported_arguments(
  '-fno-semantic-interposition',
  '-ffp-contract=off',  # Only the FMAs that are written: the same bits must come from every path through a kernel.
  '-fno-math-errno',
  '-Wno-missing-field-initializers',  # Designated initializers leave the rest zero on purpose.
)
if host_machine.cpu_family() == 'aarch64'
  # GCC would move loads far ahead before it allocates registers, and then spill the kernels' sums.
  library_args += cpp.get_supported_arguments('-fno-schedule-insns')
  library_args += '-Wno-psabi'  # Of how GCC before 10 passed a pair.
endif
if found['fmt'].version().version_compare('>=11')
  library_args += '-Wno-deprecated-declarations'  # Version 9 lacks what replaces a format string's conversion.
endif
# Meson's default build is not optimised, and whoever debugs their own program still wants Keel to be fast.
optimised = meson.is_subproject() and get_option('optimization') == '0' ? ['-O2'] : []
library_args += optimised
if get_option('b_sanitize') != 'none'
  # These halve the time that such a build takes.
  library_args += ['-DKEEL_FEWER_TARGETS', '-fno-sanitize-recover=all']
  library_args += cpp.get_supported_arguments('--param=asan-instrumentation-with-call-threshold=0')
endif

library_sources = files(
  'api/base.cpp',
  'api/custom_op.cpp',
  'api/device.cpp',
  'api/domain.cpp',
  'api/event.cpp',
  'api/facade.cpp',
  'api/facts.cpp',
  'api/graph.cpp',
  'api/graph_file.cpp',
  'api/group.cpp',
  'api/heap.cpp',
  'api/link.cpp',
  'api/op.cpp',
  'api/profile.cpp',
  'api/queue.cpp',
  'api/schema.cpp',
  'api/share.cpp',
  'api/subscription.cpp',
  'api/tensor.cpp',
  'base/atomic_file.cpp',
  'base/attrs.cpp',
  'base/callback.cpp',
  'base/cgroups.cpp',
  'base/collective.cpp',
  'base/error.cpp',
  'base/files.cpp',
  'base/layout.cpp',
  'base/log.cpp',
  'base/overlap.cpp',
  'base/process.cpp',
  'base/settings.cpp',
  'base/shortage.cpp',
  'base/text.cpp',
  'comm/copies.cpp',
  'comm/endpoint.cpp',
  'comm/group/exchange.cpp',
  'comm/group/far_ranks.cpp',
  'comm/group/forming.cpp',
  'comm/group/group.cpp',
  'comm/group/launch.cpp',
  'comm/group/meeting.cpp',
  'comm/group/neighbours.cpp',
  'comm/group/passage.cpp',
  'comm/group/post.cpp',
  'comm/group/table.cpp',
  'comm/group/waker.cpp',
  'comm/link.cpp',
  'comm/link_receiving.cpp',
  'comm/link_sending.cpp',
  'comm/listener.cpp',
  'comm/pieces.cpp',
  'comm/progress.cpp',
  'comm/queued.cpp',
  'comm/regions.cpp',
  'comm/request.cpp',
  'comm/route.cpp',
  'comm/shm/connection.cpp',
  'comm/shm/loans.cpp',
  'comm/shm/receiving.cpp',
  'comm/shm/sending.cpp',
  'comm/shm/transport.cpp',
  'comm/transport_plugins.cpp',
  'device/budget.cpp',
  'device/device.cpp',
  'device/driver.cpp',
  'device/drivers.cpp',
  'device/elements.cpp',
  'device/foreign.cpp',
  'device/interrupt.cpp',
  'device/profilers.cpp',
  'device/storage.cpp',
  'device/tensor.cpp',
  'device/trace.cpp',
  'heap/access.cpp',
  'heap/heap.cpp',
  'heap/waits.cpp',
  'loader/folders.cpp',
  'loader/plugin.cpp',
  'loader/plugin_image.cpp',
  'loader/plugins.cpp',
  'loader/shared_library.cpp',
  'loader/vendor_library.cpp',
  'ops/copy.cpp',
  'ops/cost.cpp',
  'ops/custom.cpp',
  'ops/file/json.cpp',
  'ops/file/model_file.cpp',
  'ops/file/read_header.cpp',
  'ops/file/write_header.cpp',
  'ops/graph/compile.cpp',
  'ops/graph/describe.cpp',
  'ops/graph/graph.cpp',
  'ops/graph/nesting.cpp',
  'ops/graph/symbols.cpp',
  'ops/labels.cpp',
  'ops/memory_plan.cpp',
  'ops/op.cpp',
  'ops/plan.cpp',
  'ops/plan_cache.cpp',
  'ops/prepared.cpp',
  'ops/program.cpp',
  'ops/registry.cpp',
  'ops/schemas/arithmetic.cpp',
  'ops/schemas/attention.cpp',
  'ops/schemas/collectives.cpp',
  'ops/schemas/movement.cpp',
  'ops/schemas/normalization.cpp',
  'ops/schemas/positions.cpp',
  'ops/schemas/products.cpp',
  'ops/schemas/quantization.cpp',
  'ops/schemas/reductions.cpp',
  'ops/schemas/routing.cpp',
  'ops/schemas/sampling.cpp',
  'ops/schemas/shapes.cpp',
  'ops/signature.cpp',
  'ops/unscheduled.cpp',
  'ops/variadic.cpp',
  'profile/recorder.cpp',
  'profile/recording.cpp',
  'profile/statistics.cpp',
  'profile/summary.cpp',
  'profile/trace_json.cpp',
  'sched/completion.cpp',
  'sched/context.cpp',
  'sched/control.cpp',
  'sched/decide.cpp',
  'sched/direct_queues.cpp',
  'sched/dispatch.cpp',
  'sched/domain/board.cpp',
  'sched/domain/member.cpp',
  'sched/domain/observer.cpp',
  'sched/engine.cpp',
  'sched/engines.cpp',
  'sched/inheritance.cpp',
  'sched/membership.cpp',
  'sched/policy/account.cpp',
  'sched/policy/arbiter.cpp',
  'sched/queue.cpp',
  'sched/terms.cpp',
  'sched/tracing.cpp',
  'sched/transfer.cpp',
  'sched/waiting.cpp',
  'sched/watch.cpp',
  'sched/workers.cpp',
  'share/block.cpp',
  'share/exchange.cpp',
  'share/host_table.cpp',
  'share/import.cpp',
  'share/offer.cpp',
  'share/share.cpp',
  'share/token.cpp',
  'shmem/channel.cpp',
  'shmem/fd.cpp',
  'shmem/pulse.cpp',
  'shmem/room.cpp',
  'shmem/segment.cpp',
)
subdir('drivers/host')
library_sources += host_sources

# Each layer is compiled as one unit, which halves the time. Meson's own units would mix layers, whose
# file-local names clash.
fs = import('fs')
# Other targets take objects from the first two, and each file of the last includes itself.
kept_apart = ['base', 'policy', 'simd']
units = []
includes = {}
foreach source : library_sources
  # Versions of Meson differ on what comes before src/.
  folder = ('/' + fs.parent(source)).split('/src/')[-1]
  if fs.name(folder) in kept_apart
    units += source
  else
    line = '#include<@0@>\n'.format(meson.current_source_dir() / folder / fs.name(source))
    layer = folder.split('/')[0]
    includes += {layer: includes.get(layer, '') + line}
  endif
endforeach
foreach layer, lines : includes
  unit = configure_file(
    input: 'pch/layer.cpp.in',
    output: layer + '-unity.cpp',
    configuration: {'INCLUDES': lines},
  )
  if layer == 'api'
    api_unit = unit
  else
    units += unit
  endif
endforeach

if get_option('static_libstdcxx')
  units += files('api/own_runtime.cpp')
elif with_tests  # This puts it in compile_commands.json, for the linter.
  static_library('own-runtime', 'api/own_runtime.cpp', build_by_default: false)
endif

library_part = {
  'include_directories': [public_include, include_directories('.', 'pch')],
  'dependencies': [highway, fmt, json, dependency('threads'), dependency('dl')],
  'gnu_symbol_visibility': 'inlineshidden',
  'override_options': ['unity=off'],
}
# Debuggers and the ABI check get the exports' full types.
api = static_library('api', api_unit, cpp_args: library_args + (lines_only ? ['-g2'] : []), kwargs: library_part)

libkeel = shared_library(
  'keel',
  units,
  objects: api.extract_all_objects(recursive: false),
  soversion: '1',  # The file itself must bear the soname, since a wheel cannot hold links.
  cpp_pch: 'pch/standard.h',
  cpp_args: library_args,
  link_args: ['-Wl,--version-script=' + meson.project_source_root() / 'abi/keel.map', '-Wl,--exclude-libs,ALL'],
  link_depends: symbol_map,
  install: true,
  install_dir: install_dirs['lib'],
  kwargs: library_part,
)
keel_dep = declare_dependency(link_with: libkeel, include_directories: public_include)
meson.override_dependency('keel', keel_dep)

plugins = {}
subdir('drivers/common')
subdir('drivers/gpu')
if get_option('accelerators')
  subdir('drivers/ascend')
  subdir('drivers/cuda')
endif
subdir('drivers/opencl')
subdir('transports/mpi')
subdir('transports/ucx')
subdir('shims')
subdir('keel')
subdir('tool')
