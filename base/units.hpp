#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace drover {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::milliseconds;
/// A time limit; none when it is "off".
using Timeout = std::optional<Duration>;

inline constexpr uint64_t kib = 1024;
inline constexpr uint64_t mib = 1024 * kib;
inline constexpr uint64_t gib = 1024 * mib;

constexpr double to_seconds(Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

/// "500ms", "1.5s", "2m", "1h30m".
std::optional<Duration> parse_duration(std::string_view text);
/// "512MiB", "2 GB", "1.5G". A bare K, M, G or T is a power of 1024.
std::optional<uint64_t> parse_size(std::string_view text);

/// "250ms", "4.2s", "4m12s", "3h05m".
std::string format_duration(double seconds);
inline std::string format_duration(Clock::duration time) {
  return format_duration(to_seconds(time));
}
/// "912 MiB", "3.1 GiB".
std::string format_size(uint64_t bytes);
/// "12,000,000".
std::string format_count(uint64_t count);
/// Formats with `decimals` decimals; a positive value below 0.005 gets three significant digits.
std::string format_metric(double value, int decimals);

}  // namespace drover
