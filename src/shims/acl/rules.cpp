#include "shims/acl/rules.h"

#include <algorithm>

#include "shims/acl/handlers.h"

namespace keel::shim::acl {
namespace {

template <class Result, class... Parameters, size_t... kPositions>
Word unpack(Result (*handler)(const Call&, Parameters...), const Call& call, std::index_sequence<kPositions...>) {
  return static_cast<Word>(handler(call, call.at<Parameters>(kPositions)...));
}

template <class Result, class... Parameters>
constexpr size_t arity(Result (*)(Parameters...)) {
  return sizeof...(Parameters);
}

// Whether a handler's parameters are the first of the call's, as CANN declares them.
template <class Result, class... Own, class Given, class... Declared>
constexpr bool fits(Result (*)(const Call&, Own...), Given (*)(Declared...)) {
  return []<size_t... kPositions>(std::index_sequence<kPositions...>) {
    return (std::is_same_v<Own, std::tuple_element_t<kPositions, std::tuple<Declared...>>> && ...);
  }(std::index_sequence_for<Own...>());
}

template <class Signature, auto kHandler>
Word typed(const Call& call) {
  static_assert(fits(kHandler, static_cast<Signature*>(nullptr)));
  return unpack(kHandler, call, std::make_index_sequence<arity(kHandler) - 1>());
}

// For a launch that cannot be deferred, whose stream comes last. With `kByFirst`, its first argument says what it runs.
template <class Signature, bool kByFirst>
Word launch_in_turn(const Call& call) {
  const auto stream = call.at<aclrtStream>(arity(static_cast<Signature*>(nullptr)) - 1);
  return launch(call, stream, kByFirst ? call.at<uint32_t>(0) : 0).status;
}

// Keel has scheduled its driver's call already, and may have the device for it. So what it must not overtake on a
// stream that it has adopted cannot wait for a turn of its own.
Word pass_for_keel(const Call& call) {
  std::vector<StreamRef> streams = streams_among(call.words);
  if (StreamRef adopted = adopted_default_stream()) streams.push_back(std::move(adopted));
  for (const StreamRef& stream : streams) {
    if (stream->lane.ticket(stream.get()) != 0) stream->lane.rush();
  }
  return call.forward();
}

// A null among a call's words says nothing. But the driver queries each stream that it adopts, before anything else.
Word query_for_keel(const Call& call) {
  note_adoption(call.at<aclrtStream>(0));
  return pass_for_keel(call);
}

constexpr Handler kAclnnLaunch = typed<aclError(void*, uint64_t, void*, aclrtStream), launch_aclnn>;

struct Rule {
  std::string_view name;
  Handler handler;
};

#define KEEL_RULE(name, handler) \
  Rule { #name, typed<signature::name, handler> }
#define KEEL_LAUNCH(name, by_first) \
  Rule { #name, launch_in_turn<signature::name, by_first> }
constexpr Rule kByName[] = {
    KEEL_RULE(aclrtCreateStream, create_stream),
    KEEL_RULE(aclrtCreateStreamWithConfig, create_stream_with),
    KEEL_RULE(aclrtCreateStreamV2, create_stream),
    KEEL_RULE(aclrtDestroyStream, destroy_stream),
    KEEL_RULE(aclrtDestroyStreamForce, destroy_stream),
    KEEL_RULE(aclrtDestroyContext, tear_down),
    KEEL_RULE(aclrtResetDevice, tear_down),
    KEEL_RULE(aclrtResetDeviceForce, tear_down),
    KEEL_RULE(aclFinalize, finalize),
    KEEL_RULE(aclmdlRICaptureBegin, begin_capture),
    KEEL_RULE(aclmdlRICaptureEnd, end_capture),
    KEEL_RULE(aclrtStreamQuery, query_stream),
    KEEL_RULE(aclrtSynchronizeStream, synchronize_stream),
    KEEL_RULE(aclrtSynchronizeStreamWithTimeout, synchronize_stream_within),
    KEEL_RULE(aclrtSynchronizeDevice, synchronize_device),
    KEEL_RULE(aclrtSynchronizeDeviceWithTimeout, synchronize_device_within),
    KEEL_RULE(aclrtRecordEvent, record_event),
    KEEL_RULE(aclrtStreamWaitEvent, wait_for_event),
    KEEL_RULE(aclrtQueryEventStatus, query_event),
    KEEL_RULE(aclrtSynchronizeEvent, synchronize_event),
    KEEL_RULE(aclrtSynchronizeEventWithTimeout, synchronize_event_within),
    KEEL_RULE(aclrtDestroyEvent, destroy_event),
    KEEL_RULE(aclrtMallocHost, allocate_pinned),
    KEEL_RULE(aclrtFreeHost, free_pinned),
    KEEL_RULE(aclrtMemcpyAsync, copy),
    KEEL_RULE(aclrtMemsetAsync, fill),
    KEEL_RULE(aclCreateTensor, create_tensor),
    KEEL_RULE(aclopCompileAndExecute, compile_and_execute),
    KEEL_RULE(aclSetTensorPlaceMent, place_tensor),
    KEEL_RULE(aclDestroyTensorDesc, destroy_desc),
    KEEL_RULE(aclDestroyDataBuffer, destroy_buffer),
    KEEL_RULE(aclopDestroyAttr, destroy_attr),
    KEEL_LAUNCH(aclopCompileAndExecuteV2, false),
    KEEL_LAUNCH(aclrtMemcpy2dAsync, false),
    KEEL_LAUNCH(aclrtLaunchKernel, true),
    KEEL_LAUNCH(aclmdlExecuteAsync, true),
    KEEL_LAUNCH(aclmdlRIExecuteAsync, true),
    // Two of aclnn's operators lack its prefix, and these three that have it are not operators.
    {"aclRfft1D", kAclnnLaunch},
    {"aclStft", kAclnnLaunch},
    {"aclnnInit", pass_after_held},
    {"aclnnFinalize", pass_after_held},
    {"aclnnAicpuFinalize", pass_after_held},
    // These wait for no stream.
    {"aclrtMemcpy", nullptr},
    {"aclrtMemcpy2d", nullptr},
    {"aclrtMemset", nullptr},
    {"aclrtSetDevice", nullptr},
    {"aclrtSetCurrentContext", nullptr},
    {"aclDataTypeSize", nullptr},
    {"aclAppLog", nullptr},
    {"aclnnTransQuantParam", nullptr},
    {"HcclGetCommAsyncError", nullptr},
    {"HcclCommGetStatus", nullptr},
};
#undef KEEL_RULE
#undef KEEL_LAUNCH

// The first of these that a name contains. Any other call keeps its order, which is right for one that is not known.
constexpr Rule kByPart[] = {
    {"GetWorkspaceSize", nullptr},
    {"aclnnCalculate", nullptr},
    {"aclnn", kAclnnLaunch},  // An operator's name may contain any of the rest.
    {"aclSetTensor", change_object},
    {"aclopSetAttr", change_object},
    {"aclUpdateDataBuffer", change_object},
    // Despite a "Get" or "Malloc", these put a task on a stream, or read what one wrote.
    {"Overflow", pass_after_held},
    {"Status", pass_after_held},
    {"Timestamp", pass_after_held},
    {"TimeStamp", pass_after_held},
    {"BatchGet", pass_in_order},
    {"Async", pass_in_order},
    {"Get", nullptr},
    {"Create", nullptr},
    {"Malloc", nullptr},
    {"aclDestroy", nullptr},
    {"aclFloat", nullptr},
    {"aclrtProcess", nullptr},
};

Handler handler_for_program(std::string_view name) {
  const Rule* const exact = std::ranges::find(kByName, name, &Rule::name);
  if (exact != std::end(kByName)) return exact->handler;
  for (const Rule& rule : kByPart) {
    if (name.find(rule.name) != std::string_view::npos) return rule.handler;
  }
  return pass_in_order;
}

}  // namespace

Handler handler_for(std::string_view name, bool for_keel) {
  if (for_keel && name == "aclrtStreamQuery") return query_for_keel;
  const Handler handler = handler_for_program(name);
  return handler && for_keel ? pass_for_keel : handler;
}

}  // namespace keel::shim::acl
