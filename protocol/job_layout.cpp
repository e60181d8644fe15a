#include "protocol/job_layout.hpp"

#include "base/enums.hpp"
#include "base/format.hpp"

namespace drover::protocol {

std::string_view name(Role role) {
  return dashed_name(role);
}

std::string process_name(Role role, int number, int sampler) {
  if (role == Role::sampler) return strf("sampler-{}.{}", number, sampler);
  return strf("{}-{}", name(role), number);
}

std::string embedding_keys_file(int part) {
  return strf("embedding-keys-{}.safetensors", part);
}

std::string embeddings_file(int part) {
  return strf("embeddings-{}.safetensors", part);
}

}  // namespace drover::protocol
