#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>

#include "base/format.hpp"

namespace drover {

/// Says what was tried, on what, and why it failed, in words fit to show to a user.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int code = 0) : runtime_error(message), code_(code) {}

  /// The errno behind the failure, or 0.
  int code() const { return code_; }
  bool disk_full() const { return code_ == ENOSPC || code_ == EDQUOT; }

  /// The same failure as "CONTEXT: MESSAGE".
  Error within(std::string_view context) const;

 private:
  int code_;
};

/// "WHAT: no such file or directory", keeping the errno.
Error system_failure(int code, std::string_view what);

template <class... Args>
[[noreturn]] void fail(std::format_string<const Args&...> pattern, const Args&... arguments) {
  throw Error(strf(pattern, arguments...));
}

/// Throws for the system call that has just failed.
template <class... Args>
[[noreturn]] void fail_errno(std::format_string<const Args&...> pattern, const Args&... arguments) {
  const int code = errno;
  throw system_failure(code, strf(pattern, arguments...));
}

}  // namespace drover
