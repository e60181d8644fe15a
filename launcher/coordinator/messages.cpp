#include "launcher/coordinator/messages.hpp"

#include "protocol/reflection.hpp"

namespace drover::launcher {

[[maybe_unused]] static void to_json(Json& json, const Subnet& subnet) {
  json = subnet.text();
}

[[maybe_unused]] static void from_json(const Json& json, Subnet& subnet) {
  subnet = Subnet::parse(json.get<std::string>()).value_or(Subnet());
}

namespace coordinator {

protocol::Frame to_frame(const Request& request) {
  return protocol::to_frame(request, 0);
}

protocol::Frame to_frame(const Reply& reply) {
  return protocol::to_frame(reply, 0);
}

Request decode_request(protocol::Frame frame) {
  int attempt = 0;
  return protocol::from_frame<Request>(std::move(frame), attempt);
}

Reply decode_reply(protocol::Frame frame) {
  int attempt = 0;
  return protocol::from_frame<Reply>(std::move(frame), attempt);
}

}  // namespace coordinator
}  // namespace drover::launcher
