#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace drover {

/// SplitMix64's output function: every input bit reaches every output bit.
constexpr uint64_t scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// What random numbers are for. Each purpose has keys of its own.
enum class Purpose : uint64_t {
  weights,
  shuffle,
  sampling,
  dropout,
  evaluation,
  generation,
  trial,
  partition,
  embeddings,
  edge_split,
  negatives,
};

/// Names a sequence of random numbers. All randomness comes from keys, never from state, so a
/// result does not depend on which process computed it, or on what was computed before.
class Key {
 public:
  constexpr Key() = default;
  constexpr Key(uint64_t seed, Purpose purpose)
      : bits_(Key().at(seed).at(static_cast<uint64_t>(purpose)).bits_) {}

  /// The key for one item under this one: an epoch, a step, a node.
  constexpr Key at(uint64_t index) const {
    Key child;
    child.bits_ = scramble(bits_ + (index + 1) * 0x9e3779b97f4a7c15);
    return child;
  }

  constexpr uint64_t bits() const { return bits_; }
  /// Uniform in [0, bound), with a bias below bound / 2^64.
  constexpr uint64_t below(uint64_t bound) const {
    return static_cast<uint64_t>(static_cast<__uint128_t>(bits_) * bound >> 64);
  }
  /// Uniform in [0, 1).
  constexpr double unit() const { return static_cast<double>(bits_ >> 11) * 0x1p-53; }

 private:
  uint64_t bits_ = 0;
};

template <class Item>
void shuffle(std::span<Item> items, Key key) {
  for (size_t count = items.size(); count > 1; --count) {
    std::swap(items[count - 1], items[key.at(count).below(count)]);
  }
}

/// The position of `item` in a random permutation of `count` items, without storing the
/// permutation. It is a Feistel network over a few bits more than are needed, run again until it
/// gives a number in range.
constexpr uint64_t permuted(uint64_t item, uint64_t count, Key key) {
  int half = 1;
  while (half < 32 && uint64_t{1} << 2 * half < count) ++half;
  const uint64_t mask = (uint64_t{1} << half) - 1;
  for (;;) {
    for (uint64_t round = 0; round < 6; ++round) {
      const uint64_t low = item & mask;
      item = low << half | ((item >> half ^ key.at(round).at(low).bits()) & mask);
    }
    if (item < count) return item;
  }
}

/// 32 random bits for one element of a tensor, in arithmetic that vectorises.
constexpr uint32_t element_bits(uint64_t key, uint32_t index) {
  uint32_t bits = index * 0x9e3779b9U + static_cast<uint32_t>(key);
  bits = (bits ^ (bits >> 16)) * 0x85ebca6bU + static_cast<uint32_t>(key >> 32);
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35U;
  return bits ^ (bits >> 16);
}

struct Dropout {
  uint64_t key = 0;
  uint32_t threshold = 0;  ///< An element whose random bits are below this is dropped.
  float scale = 1;

  static Dropout with_rate(double rate, uint64_t key) {
    return {.key = key,
            .threshold = static_cast<uint32_t>(rate * 0x1p32),
            .scale = static_cast<float>(1 / (1 - rate))};
  }

  /// Applies ReLU and then dropout to one element. A NaN stays NaN, and so shows in the loss.
  constexpr float activate(float value, uint32_t element) const {
    return (value < 0 ? 0.0F : value) * (element_bits(key, element) >= threshold ? scale : 0.0F);
  }
};

}  // namespace drover
