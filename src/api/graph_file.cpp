#include "api/facade.h"
#include "ops/file/model_file.h"
#include "sched/context.h"

using namespace keel;

keel_status keel_graph_save(keel_graph* graph, const char* path, const keel_attr* options,
                            size_t option_count) noexcept {
  return guard([&] {
    auto& self = from_handle<Graph>(graph, "graph");
    bind_attrs({}, options_of(options, option_count), "options", "saving");
    save_graph(self, &required(path, "path"));
  });
}

keel_status keel_graph_load(keel_device* device, const char* path, const keel_attr* options, size_t option_count,
                            keel_graph** out_graph) noexcept {
  return guard([&] {
    keel_graph*& result = cleared(out_graph, "out_graph");
    Context& host = from_handle<Context>(device, "device").host();
    bind_attrs({}, options_of(options, option_count), "options", "loading");
    const Ref<Storage> contents = Storage::map(host.processor(), &required(path, "path"), 0, Storage::kWholeFile);
    result = to_handle<keel_graph>(
        explain([&] { return format("path: '{}'", path); }, [&] { return load_graph(host, contents); }));
  });
}

keel_status keel_graph_load_memory(keel_device* device, const void* data, size_t bytes, keel_release_fn release,
                                   void* user, const keel_attr* options, size_t option_count,
                                   keel_graph** out_graph) noexcept {
  return guard([&] {
    keel_graph*& result = cleared(out_graph, "out_graph");
    Context& host = from_handle<Context>(device, "device").host();
    bind_attrs({}, options_of(options, option_count), "options", "loading");
    items(static_cast<const char*>(data), bytes, "data", "bytes", KEEL_MAX_TENSOR_BYTES);
    const Ref<Storage> contents =
        Storage::borrow(host.processor(), const_cast<void*>(data), {0, static_cast<int64_t>(bytes)});
    Ref<Graph> graph = explain([] { return "data"; }, [&] { return load_graph(host, contents); });
    contents->on_release(release, user);
    result = to_handle<keel_graph>(std::move(graph));
  });
}
