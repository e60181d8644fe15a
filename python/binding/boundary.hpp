#pragma once

// The library that the Python package loads with ctypes. It exports C functions alone, and needs no
// library but the C library, so that it runs in any Python, beside anything.

#include <cstdint>
#include <exception>
#include <functional>
#include <string>

namespace drover::python {

/// What a function of the library returns. python/drover/_native.py turns each into an exception.
enum class Status : int { ok, failed, out_of_range, out_of_memory, not_yet };

/// Runs `work`. If that throws, its message is the thread's text.
Status guarded(const std::function<void()>& work) noexcept;

/// Keeps bytes for drover_text() to return, until the thread's next call.
void set_text(std::string text);

/// From now on, a failure whose cause is known also goes to `report`.
void report_faults_to(std::function<void(const std::exception_ptr&)> report);

}  // namespace drover::python
