#include "dist-runtime/models/group.hpp"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/ones.h>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include <iostream>

#include "dist-runtime/process/fault.hpp"

namespace drover {
namespace {

/// Only the launcher times anything out, since only it can see whether others make progress.
constexpr std::chrono::hours never(24 * 20);

/// The part of c10d's store that connecting needs.
class BulletinStore final : public c10d::Store {
 public:
  explicit BulletinStore(Bulletin& bulletin) : bulletin_(bulletin) {}

  c10::intrusive_ptr<Store> clone() override {
    return c10::make_intrusive<BulletinStore>(bulletin_);
  }
  void set(const std::string& key, const std::vector<uint8_t>& value) override {
    bulletin_.set(key, std::string(value.begin(), value.end()));
  }
  std::vector<uint8_t> get(const std::string& key) override {
    const std::string value = bulletin_.get(key);
    return {value.begin(), value.end()};
  }
  void wait(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) bulletin_.get(key);
  }
  void wait(const std::vector<std::string>& keys, const std::chrono::milliseconds&) override {
    wait(keys);
  }
  int64_t add(const std::string&, int64_t) override { unsupported("add"); }
  bool deleteKey(const std::string&) override { unsupported("deleteKey"); }
  bool check(const std::vector<std::string>&) override { unsupported("check"); }
  int64_t getNumKeys() override { unsupported("getNumKeys"); }

 private:
  [[noreturn]] static void unsupported(const std::string& operation) {
    throw std::logic_error("Drover's c10d store has no " + operation);
  }

  Bulletin& bulletin_;
};

/// Gloo reports every failure of its transport alike, and each means that a peer is out of reach.
template <class Operation>
void reaching_peers(Operation operation) {
  try {
    operation();
  } catch (const std::exception& error) {
    const std::string_view text = error.what();
    if (text.find("gloo") == std::string_view::npos &&
        text.find("Gloo") == std::string_view::npos) {
      throw;
    }
    throw Fault::lost_peer("", "lost its connection to another trainer: " +
                                   std::string(text.substr(0, text.find('\n'))));
  }
}

}  // namespace

struct Group::State {
  Progress progress;
  c10::intrusive_ptr<c10d::Backend> backend;

  template <class Operation>
  void collective(Activity label, Operation operation) {
    ++progress.page().collectives;
    const Waiting waiting(progress, label);
    const auto start = std::chrono::steady_clock::now();
    reaching_peers(operation);
    progress.page().collective_microseconds +=
        (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
    progress.beat();
  }

  void all_reduce(const at::Tensor& tensor, c10d::ReduceOp::RedOpType operation, Activity label) {
    std::vector tensors{tensor};
    c10d::AllreduceOptions options;
    options.reduceOp = operation;
    collective(label, [&] { backend->allreduce(tensors, options)->wait(); });
  }
};

Group::Group(Bulletin& bulletin, int rank, int size, const std::string& address, Progress progress)
    : state_(new State{.progress = progress}) {
  auto options = c10d::ProcessGroupGloo::Options::create(never);
  options->devices = {c10d::ProcessGroupGloo::createDeviceForHostname(address)};
  options->threads = 1;
  std::cout.setstate(std::ios::failbit);  // Gloo announces each rank's connections there.
  state_->collective(Activity::joining_group, [&] {
    state_->backend = c10::make_intrusive<c10d::ProcessGroupGloo>(
        c10::make_intrusive<BulletinStore>(bulletin), rank, size, options);
  });
  std::cout.clear();
}

Group::~Group() = default;

void Group::probe() {
  constexpr int64_t floats = 16384;
  const int size = state_->backend->getSize();
  const int rank = state_->backend->getRank();
  if (size > 1) {
    const int previous = (rank + size - 1) % size;
    const int next = (rank + 1) % size;
    std::vector sent{at::ones({floats})};
    std::vector received{at::ones({floats})};
    reaching_peers([&] {
      const auto sending = state_->backend->send(sent, next, 0);
      const Waiting for_previous(state_->progress, Activity::awaiting_probe, previous);
      state_->backend->recv(received, previous, 0)->wait();
      const Waiting for_next(state_->progress, Activity::awaiting_probe, next);
      sending->wait();
    });
  }
  const at::Tensor ones = at::ones({floats});
  sum(ones, Activity::reducing_probe);
  if (!ones.eq(size).all().item<bool>()) {
    throw Fault::lost_peer("", "the probe all-reduce gave a wrong sum");
  }
}

void Group::sum(const at::Tensor& tensor, Activity label) {
  state_->all_reduce(tensor, c10d::ReduceOp::SUM, label);
}

void Group::sum(std::span<int64_t> values, Activity label) {
  sum(at::from_blob(values.data(), {std::ssize(values)}, at::kLong), label);
}

void Group::bitwise_or(std::span<uint8_t> bits, Activity label) {
  state_->all_reduce(at::from_blob(bits.data(), {std::ssize(bits)}, at::kByte), c10d::ReduceOp::BOR,
                     label);
}

}  // namespace drover
