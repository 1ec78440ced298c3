// The letters of a collective. One rank's is spoilt before the other reads it. Both then end, within their own memory.
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <optional>
#include <thread>

#include "checks.h"
#include "comm/group/layout.h"
#include "shmem/random.h"
#include "spoil.h"
#include "target.h"

namespace keel::fuzz {
namespace {

using comm::Letter;

constexpr int64_t kSilenceNs = 20'000'000;  // A letter may promise rounds that never come.

class Correspondent {
 public:
  Correspondent(const std::string &name, int32_t rank, int64_t count) : x_(count, 1.0F), y_(count) {
    const keel_attr timeout = KEEL_INT_ATTR("timeout_ns", kPatienceNs);
    require_ok(keel_group_join(host_, name.c_str(), rank, 2, &timeout, 1, kPatienceNs, &group_));
  }
  Correspondent(const Correspondent &) = delete;
  Correspondent &operator=(const Correspondent &) = delete;
  ~Correspondent() {
    keel_queue_release(queue_);
    keel_group_release(group_);
    keel_device_release(host_);
  }

  void start(const char *collective) {
    const keel_attr group = KEEL_HANDLE_ATTR("group", group_);
    keel_op *op = nullptr;
    require_ok(keel_op_create(host_, collective, &group, 1, &op));
    require_ok(keel_queue_create(host_, nullptr, 0, &queue_));
    keel_tensor *x = wrap(x_), *y = wrap(y_);
    require_ok(keel_op_run(op, &x, 1, &y, 1, queue_, nullptr));
    for (keel_tensor *tensor : {x, y}) keel_tensor_release(tensor);
    keel_op_release(op);
  }

  // Changed data is not detected, so only a faultless round has a result to expect.
  void finish(float expected) {
    if (has_struck() && keel_queue_synchronize(queue_, kSilenceNs) == KEEL_TIMEOUT) {
      require_ok(keel_group_abort(group_, "it fell silent"));
    }
    const bool right = accepted(keel_queue_synchronize(queue_, kPatienceNs)) && y_ == std::vector(y_.size(), expected);
    require(right || has_struck(), "a wrong result");
    if (right) reach(has_struck() ? "unharmed" : "faultless");
  }

 private:
  keel_tensor *wrap(std::vector<float> &elements) const {
    const auto count = std::ssize(elements);
    const keel_tensor_desc desc{sizeof desc, KEEL_F32, 0, 1, &count, nullptr, elements.data()};
    keel_tensor *tensor = nullptr;
    require_ok(keel_tensor_wrap(host_, &desc, nullptr, nullptr, &tensor));
    return tensor;
  }

  std::vector<float> x_, y_;
  keel_device *host_ = open_host();
  keel_group *group_ = nullptr;
  keel_queue *queue_ = nullptr;
};

// The first letter of the only collective so far, once it has been written. Its text starts with the operator.
Letter *find_letter(const char *collective) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::byte *start = nullptr, *end = nullptr;
    if (line.find("/memfd:keel") == std::string::npos || sscanf(line.c_str(), "%p-%p", &start, &end) != 2) continue;
    if (end - start == getpagesize()) continue;  // A pulse, which another thread may unmap at any moment.
    if (reinterpret_cast<comm::Desk *>(start)->magic != comm::kGroupMagic) continue;
    for (std::byte *at = start + sizeof(comm::Desk); at + sizeof(Letter) <= end; at += alignof(Letter)) {
      auto *const letter = reinterpret_cast<Letter *>(at);
      if (*letter->text != *collective || strncmp(letter->text, collective, strlen(collective)) != 0) continue;
      while (std::atomic_ref(letter->round).load() == 0) usleep(50);
      return letter;
    }
  }
  return nullptr;
}

void try_a_letter() {
  const std::string name = format("fuzz-{:x}", shmem::random_number());
  const int64_t count = pick({2, 8, 1000, 40'000});
  const char *const collective = pick({"all_reduce", "all_to_all", "broadcast"});
  std::optional<Correspondent> writer;
  std::thread joining([&] { writer.emplace(name, 0, count); });
  Correspondent reader(name, 1, count);
  joining.join();

  writer->start(collective);
  Letter *letter = nullptr;
  while (!(letter = find_letter(collective))) usleep(50);
  if (strikes(8)) std::memset(letter->text, 'x', sizeof letter->text);
  if (strikes(6)) letter->delivery = static_cast<comm::Delivery>(below(4));
  if (strikes(6)) letter->rounds = awkward_number();
  if (strikes(2)) spoil_bytes({reinterpret_cast<std::byte *>(&letter->round), sizeof(Letter) - comm::kTextBytes});
  reader.start(collective);
  for (Correspondent *rank : {&reader, &*writer}) rank->finish(strcmp(collective, "all_reduce") == 0 ? 2 : 1);
}

constexpr const char *kLetterDepths[] = {"faultless", "unharmed", "ranks disagree", "too little", "does not share"};

}  // namespace

const Target kLetters{"letters", 60, try_a_letter, kLetterDepths};

}  // namespace keel::fuzz
