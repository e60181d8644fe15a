#include "protocol/job_spec.hpp"

#include <array>

#include "base/format.hpp"

namespace drover {

std::string_view name(Role role) {
  static constexpr std::array names{"server", "trainer", "sampler", "after"};
  return names.at(static_cast<size_t>(role));
}

std::string_view name(Objective objective) {
  static constexpr std::array names{"multi-class", "multi-label", "regression", "links"};
  return names.at(static_cast<size_t>(objective));
}

std::string process_name(Role role, int number, int sampler) {
  if (role == Role::sampler) return strf("sampler-{}.{}", number, sampler);
  return strf("{}-{}", name(role), number);
}

std::string embeddings_file(int part) {
  return strf("embeddings-{}.safetensors", part);
}

}  // namespace drover
