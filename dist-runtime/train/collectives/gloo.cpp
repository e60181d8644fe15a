#include "dist-runtime/train/collectives/gloo.hpp"

#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include <iostream>

namespace drover::train {

c10::intrusive_ptr<c10d::Backend> connect_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                               int rank, int size, const std::string& address,
                                               std::chrono::milliseconds timeout) {
  auto options = c10d::ProcessGroupGloo::Options::create(timeout);
  options->devices = {c10d::ProcessGroupGloo::createDeviceForHostname(address)};
  options->threads = 1;
  std::cout.setstate(std::ios::failbit);  // Gloo announces each rank's connections there.
  auto backend = c10::make_intrusive<c10d::ProcessGroupGloo>(store, rank, size, options);
  std::cout.clear();
  return backend;
}

}  // namespace drover::train
