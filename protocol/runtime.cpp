#include "protocol/runtime.hpp"

#include "protocol/reflection.hpp"

namespace drover::protocol {

std::string encode(const Instruction& instruction) {
  return to_wire(to_frame(instruction, 0));
}

std::string encode(const ProcessMessage& notice) {
  return to_wire(to_frame(notice, 0));
}

Instruction decode_instruction(Frame frame) {
  int attempt = 0;
  return from_frame<Instruction>(std::move(frame), attempt);
}

ProcessMessage decode_process_message(Frame frame) {
  int attempt = 0;
  return from_frame<ProcessMessage>(std::move(frame), attempt);
}

}  // namespace drover::protocol
