#include "dist-runtime/train/collectives/group.hpp"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/ones.h>

#include <deque>
#include <thread>

#include "dist-runtime/train/collectives/gloo.hpp"
#include "dist-runtime/train/cuda/gpu.hpp"
#include "protocol/fault.hpp"

namespace drover::train {
namespace {

using Work = c10::intrusive_ptr<c10d::Work>;

/// Only the launcher times anything out, since only it can see whether others make progress.
constexpr std::chrono::hours never(24 * 20);

/// The part of c10d's store that connecting needs.
class C10dStore final : public c10d::Store {
 public:
  C10dStore(client::KeyValueStore& key_values, std::string prefix)
      : key_values_(key_values), prefix_(std::move(prefix)) {}

  c10::intrusive_ptr<Store> clone() override {
    return c10::make_intrusive<C10dStore>(key_values_, prefix_);
  }
  void set(const std::string& key, const std::vector<uint8_t>& value) override {
    key_values_.set(prefix_ + key, std::string(value.begin(), value.end()));
  }
  std::vector<uint8_t> get(const std::string& key) override {
    const std::string value = key_values_.get(prefix_ + key);
    return {value.begin(), value.end()};
  }
  void wait(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) get(key);
  }
  void wait(const std::vector<std::string>& keys,
            const std::chrono::milliseconds& /*timeout*/) override {
    wait(keys);
  }
  /// NCCL's monitor thread asks whether another rank has failed. That is the launcher's business.
  bool check(const std::vector<std::string>& /*keys*/) override { return false; }
  int64_t add(const std::string& /*key*/, int64_t /*value*/) override { unsupported("add"); }
  bool deleteKey(const std::string& /*key*/) override { unsupported("deleteKey"); }
  int64_t getNumKeys() override { unsupported("getNumKeys"); }

 private:
  [[noreturn]] static void unsupported(const std::string& operation) {
    throw std::logic_error("Drover's c10d store has no " + operation);
  }

  client::KeyValueStore& key_values_;
  std::string prefix_;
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
    throw protocol::Fault::lost_peer(
        "", "lost a peer: " + std::string(text.substr(0, text.find('\n'))));
  }
}

/// Polls, since waiting for NCCL's work only makes a stream wait.
void await_on_host(const Work& work) {
  while (!work->isCompleted()) std::this_thread::sleep_for(std::chrono::microseconds(50));
  if (const std::exception_ptr failure = work->exception()) std::rethrow_exception(failure);
}

Work all_reduce(c10d::Backend& backend, const at::Tensor& tensor) {
  std::vector tensors{tensor};
  return backend.allreduce(tensors);
}

void check_probe(const at::Tensor& sums, int ranks) {
  if (!sums.eq(ranks).all().item<bool>()) {
    throw protocol::Fault::lost_peer("", "the probe all-reduce gave a wrong sum");
  }
}

/// A sum for which each rank sends its terms to all others. The receives are posted a step ahead,
/// so it takes one trip over a link, where a ring takes four for each rank but one.
class DirectSum {
 public:
  static bool suits(const at::Tensor& values, int ranks) {
    return ranks > 1 && ranks <= 16 && values.nbytes() * (ranks - 1) <= 512 << 10;
  }

  DirectSum(c10d::Backend& backend, at::Tensor values, int tag)
      : backend_(backend), values_(std::move(values)), tag_(tag) {
    for (int rank = 0; rank < backend.getSize(); ++rank) {
      std::vector room{terms_.emplace_back(at::empty_like(values_))};
      if (rank != backend.getRank()) transfers_.push_back(backend.recv(room, rank, tag));
    }
  }

  bool is_for(const at::Tensor& values) const { return values.is_same(values_); }

  void send() {
    std::vector own{terms_[backend_.getRank()].copy_(values_)};
    for (int turn = 1; turn < backend_.getSize(); ++turn)
      transfers_.push_back(
          backend_.send(own, (backend_.getRank() + turn) % backend_.getSize(), tag_));
  }

  /// Adds in the order of the ranks, so that all get the same bits.
  void finish() const {
    for (const Work& transfer : transfers_) transfer->wait();
    values_.copy_(terms_[0]);
    for (const at::Tensor& term : std::span(terms_).subspan(1)) values_.add_(term);
  }

 private:
  c10d::Backend& backend_;
  at::Tensor values_;
  int tag_;
  std::vector<at::Tensor> terms_;  ///< By rank.
  std::vector<Work> transfers_;
};

}  // namespace

struct Group::State {
  client::KeyValueStore& key_values;
  protocol::Progress progress;
  c10::intrusive_ptr<c10d::Backend> gloo;
  c10::intrusive_ptr<c10d::Backend> nccl;
  std::vector<Work> begun;
  std::vector<DirectSum> direct;
  std::deque<Work> unsettled;  ///< Each step's last sum, while the GPU may not have finished it.

  template <class Operation>
  void waiting(protocol::Activity label, Operation operation) {
    const protocol::Waiting named(progress, label);
    const auto start = std::chrono::steady_clock::now();
    reaching_peers(operation);
    progress.page().collective_microseconds +=
        (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
    progress.beat();
  }

  template <class Operation>
  void collective(protocol::Activity label, Operation operation) {
    ++progress.page().collectives;
    waiting(label, operation);
  }

  void settle_until(size_t left) {
    for (; unsettled.size() > left; unsettled.pop_front()) await_on_host(unsettled.front());
  }
};

Group::Group(client::KeyValueStore& key_values, int rank, int size, const std::string& address,
             protocol::Progress progress)
    : state_(new State{.key_values = key_values, .progress = progress}) {
  state_->collective(protocol::Activity::joining_group, [&] {
    state_->gloo = connect_gloo(c10::make_intrusive<C10dStore>(key_values, "gloo/"), rank, size,
                                address, never);
  });
}

Group::~Group() = default;

void Group::probe() {
  constexpr int64_t floats = 16384;
  const int size = state_->gloo->getSize();
  const int rank = state_->gloo->getRank();
  if (size > 1) {
    const int previous = (rank + size - 1) % size;
    const int next = (rank + 1) % size;
    std::vector sent{at::ones({floats})};
    std::vector received{at::ones({floats})};
    reaching_peers([&] {
      const auto sending = state_->gloo->send(sent, next, 0);
      const protocol::Waiting for_previous(state_->progress, protocol::Activity::awaiting_probe,
                                           previous);
      state_->gloo->recv(received, previous, 0)->wait();
      const protocol::Waiting for_next(state_->progress, protocol::Activity::awaiting_probe, next);
      sending->wait();
    });
  }
  const at::Tensor ones = at::ones({floats});
  state_->collective(protocol::Activity::reducing_probe,
                     [&] { all_reduce(*state_->gloo, ones)->wait(); });
  check_probe(ones, size);
}

void Group::add_gpu(Gpu& gpu) {
  const int size = state_->gloo->getSize();
  // NCCL picks an algorithm by a message's size, and connects each algorithm at its first use.
  for (int64_t floats = 16; floats <= 1 << 22; floats *= 4) {
    const at::Tensor ones = at::ones({floats}, gpu.device());
    state_->collective(protocol::Activity::reducing_nccl_probe, [&] {
      if (!state_->nccl) {
        state_->nccl = gpu.connect(c10::make_intrusive<C10dStore>(state_->key_values, "nccl/"),
                                   rank(), size, never);
      }
      const Work work = all_reduce(*state_->nccl, ones);
      work->wait();
      await_on_host(work);
    });
    check_probe(ones, size);
  }
}

void Group::expect_sum(const at::Tensor& gradient) {
  if (state_->nccl || !DirectSum::suits(gradient, state_->gloo->getSize())) return;
  const int tag = 1 + static_cast<int>(state_->direct.size());
  reaching_peers([&] { state_->direct.emplace_back(*state_->gloo, gradient, tag); });
}

void Group::start_sum(const at::Tensor& gradient) {
  for (DirectSum& sum : state_->direct) {
    if (sum.is_for(gradient)) return reaching_peers([&] { sum.send(); });
  }
  if (!state_->nccl && state_->gloo->getSize() == 1) return;
  c10d::Backend& backend = state_->nccl ? *state_->nccl : *state_->gloo;
  reaching_peers([&] { state_->begun.push_back(all_reduce(backend, gradient)); });
}

void Group::finish_sums() {
  state_->collective(protocol::Activity::reducing_gradients, [&] {
    const std::vector<Work> begun = std::exchange(state_->begun, {});
    for (const Work& work : begun) work->wait();
    for (const DirectSum& sum : std::exchange(state_->direct, {})) sum.finish();
    if (state_->nccl && !begun.empty()) state_->unsettled.push_back(begun.back());
    // The host would have to wait somewhere. Here, a stall is seen under its right name.
    state_->settle_until(steps_ahead);
  });
}

void Group::settle() {
  if (!state_->unsettled.empty()) {
    state_->waiting(protocol::Activity::reducing_gradients, [&] { state_->settle_until(0); });
  }
}

void Group::barrier(protocol::Activity label) {
  int64_t nothing = 0;
  sum({&nothing, 1}, label);
}

void Group::sum(std::span<int64_t> values, protocol::Activity label) {
  const at::Tensor tensor = at::from_blob(values.data(), {std::ssize(values)}, at::kLong);
  state_->collective(label, [&] { all_reduce(*state_->gloo, tensor)->wait(); });
}

void Group::signal(int rank) {
  const protocol::Waiting waiting(state_->progress, protocol::Activity::awaiting_piece, rank);
  std::vector message{at::ones({1})};
  reaching_peers([&] { state_->gloo->send(message, rank, 0)->wait(); });
}

void Group::await_signal(int rank) {
  const protocol::Waiting waiting(state_->progress, protocol::Activity::awaiting_piece, rank);
  std::vector message{at::ones({1})};
  reaching_peers([&] { state_->gloo->recv(message, rank, 0)->wait(); });
}

int Group::rank() const {
  return state_->gloo->getRank();
}

}  // namespace drover::train
