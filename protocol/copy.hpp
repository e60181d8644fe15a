#pragma once

// Sending files to `drover-supervisor receive`, on a stream of their own. For each, the sender
// writes a line "SIZE HASH KIND NAME", where KIND is `program` or `data`. The receiver answers in
// lines:
//
//   busy     any number of times, while it waits for another writer or for its disk
//   from N   it has N bytes. The sender sends the rest, and each piece is answered with `got`.
//            A piece is compressed, and follows its length, which has 32 bits
//   done     the file is whole; or `bad`, if its hash was another and it is gone

#include "base/units.hpp"

namespace drover::protocol::copy {

inline constexpr std::string_view program = "program";
/// The HASH of a file that has not been hashed.
inline constexpr std::string_view unhashed = "-";

inline constexpr std::string_view busy = "busy";
inline constexpr std::string_view from = "from ";
inline constexpr std::string_view got = "got";
inline constexpr std::string_view done = "done";
inline constexpr std::string_view bad = "bad";

inline constexpr size_t piece_bytes = 256 * kib;
/// How many pieces may be in flight, which is all that can be queued ahead of a heartbeat.
inline constexpr int pieces_ahead = 4;
/// How long the receiver outlives a sender that has gone silent.
inline constexpr Duration patience = 30s;

}  // namespace drover::protocol::copy
