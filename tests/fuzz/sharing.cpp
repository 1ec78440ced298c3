// The sharing exchange, with the fuzzer as exporter or as importer. No reply makes a tensor that reaches outside its
// memory, no request but the right one is granted anything, and the share works afterwards.
#include <cstring>
#include <thread>

#include "checks.h"
#include "share/protocol.h"
#include "share/token.h"
#include "shmem/random.h"
#include "spoil.h"
#include "target.h"
#include "wire.h"

namespace keel::fuzz {
namespace {

constexpr int64_t kBlockBytes = 4096;

// Has `import` call an exporter, which `answer` plays.
template <class Import, class Answer>
keel_status import_from(Import import, Answer answer) {
  const share::Token token{shmem::random_number(), 1};
  const shmem::Acceptor door(share::socket_name(token.address));
  std::thread exporter([&] {
    Wire wire = Wire::accept(door);
    share::Request request;
    wire.receive(request);
    answer(wire);
  });
  const keel_status status = import(token.text().c_str());
  exporter.join();
  return status;
}

// An exporter's own failure is passed on, whatever its status.
bool imported(keel_status status) {
  require(status == KEEL_OK || has_struck(), "a faultless exporter was refused");
  return status != KEEL_INTERNAL && accepted(status);
}

void require_inside_block(keel_tensor *tensor, int64_t block_bytes) {
  keel_tensor_desc desc{.size = sizeof desc};
  require_ok(keel_tensor_describe(tensor, &desc));
  const auto element = static_cast<int64_t>(keel_dtype_size(desc.dtype));
  require(element > 0 && desc.rank <= KEEL_MAX_RANK, "an impossible type");
  __int128 first = desc.offset, last = desc.offset;
  for (size_t axis = 0; axis < desc.rank; ++axis) {
    if (desc.shape[axis] == 0) return;
    require(desc.shape[axis] > 0, "a negative size");
    (desc.strides[axis] < 0 ? first : last) += __int128{desc.shape[axis] - 1} * desc.strides[axis] * element;
  }
  require(first >= 0 && last + element <= block_bytes, "the tensor reaches outside its memory");
  const auto *const bytes = static_cast<const volatile char *>(desc.memory);
  require((bytes[first] == 'x' && bytes[last] == 'x') || has_struck(), "wrong elements");
}

void export_a_tensor(keel_device *host) {
  const Memory block(kBlockBytes);
  std::memset(block.as<char>(), 'x', kBlockBytes);
  share::Reply reply{.tensor = {.layout = {{KEEL_F32, 3, {2, 8, 16}}, {512, -64, 4}},
                                .offset = 7 * 64 * 4 + 12,
                                .block_id = 1,
                                .block_bytes = kBlockBytes,
                                .read_only = static_cast<int64_t>(below(2))}};
  if (strikes(2))
    spoil_bytes(std::as_writable_bytes(std::span(&reply.tensor, 1)).first(offsetof(share::TensorGrant, key)));
  if (strikes(16)) spoil(reply.admission.status);
  keel_tensor *tensor = nullptr;
  if (!imported(import_from([&](const char *token) { return keel_tensor_import(host, token, kPatienceNs, &tensor); },
                            [&](Wire &wire) { wire.send(reply, 3, {block.descriptor()}); }))) {
    return;
  }
  require_inside_block(tensor, reply.tensor.block_bytes);
  keel_tensor_release(tensor);
  reach(has_struck() ? "changed tensor" : "faultless tensor");
}

void export_an_event(keel_device * /*host*/) {
  share::Result result(Error(KEEL_CANCELLED, "as planned"));
  share::Reply reply{.event = {static_cast<int64_t>(below(2)), result}};
  if (strikes(4)) spoil(one_in(2) ? result.status : reply.event.result.status);
  if (strikes(16)) result.status = KEEL_TIMEOUT;
  if (strikes(8)) result.message.bytes.fill('x');
  keel_event *event = nullptr;
  if (!imported(import_from([&](const char *token) { return keel_event_import(token, kPatienceNs, &event); },
                            [&](Wire &wire) {
                              wire.send(reply, 4);
                              wire.send(result, 3);
                            }))) {
    return;
  }
  const keel_status status = keel_event_wait(event, kPatienceNs);
  require(status == KEEL_CANCELLED || has_struck(), "a wrong result");
  if (status != KEEL_INTERNAL) accepted(status);
  keel_event_release(event);
}

void import_a_tensor(keel_device *host) {
  const keel_attr shareable = KEEL_INT_ATTR("shareable", 1);
  keel_tensor *tensor = nullptr, *twin = nullptr;
  keel_share *offer = nullptr;
  const char *text = nullptr;
  require_ok(keel_tensor_create(host, KEEL_F32, nullptr, 0, &shareable, 1, &tensor));
  require_ok(keel_tensor_export(tensor, nullptr, 0, &offer));
  require_ok(keel_share_token(offer, &text));

  const share::Token token = share::Token::parse(text);
  Wire wire = Wire::connect(share::socket_name(token.address));
  share::Request request{token.secret, share::Subject::tensor, 0, FixedText<256>("host")};
  if (strikes(16)) request.driver.bytes.fill('x');
  wire.send(request, 2);
  share::Reply reply;
  if (!wire.receive(reply)) {
    require(has_struck(), "a faultless importer was dropped");
    reach("importer dropped");
  } else {
    const bool right =
        request.secret == token.secret && request.subject == share::Subject::tensor && request.driver.view() == "host";
    require(right == (reply.admission.status == KEEL_OK), "a request got the wrong answer");
    require(right || reply.tensor.block_bytes == 0, "a refusal describes the tensor");
    reach(right ? "importer admitted" : std::string(reply.admission.message.view()).c_str());
  }

  require_ok(keel_tensor_import(host, text, kPatienceNs, &twin));
  keel_share_release(offer);
  for (keel_tensor *each : {tensor, twin}) keel_tensor_release(each);
}

void try_an_exchange() {
  keel_device *const host = open_host();
  pick({export_a_tensor, export_a_tensor, export_an_event, import_a_tensor})(host);
  keel_device_release(host);
}

constexpr const char *kSharingDepths[] = {
    "faultless tensor", "changed tensor",   "outside its memory", "sealed shared memory", "of shared memory from",
    "this version",     "as planned",       "nothing can have",   "importer admitted",    "importer dropped",
    "have that driver", "expected that of", "bytes from process"};

}  // namespace

const Target kSharing{"sharing", 600, try_an_exchange, kSharingDepths};

}  // namespace keel::fuzz
