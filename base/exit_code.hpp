#pragma once

namespace drover {

/// What `drover` exits with.
namespace exit_code {
inline constexpr int succeeded = 0;
inline constexpr int failed = 1;         ///< After the barrier opened, or the job was lost.
inline constexpr int refused = 2;        ///< Before any host was contacted.
inline constexpr int never_started = 3;  ///< Before the barrier opened.
inline constexpr int unknown = 4;        ///< The job's coordinator cannot be reached.
inline constexpr int killed = 130;
}  // namespace exit_code

}  // namespace drover
