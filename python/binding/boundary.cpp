#include "python/binding/boundary.hpp"

#include <cerrno>
#include <stdexcept>

#include "base/error.hpp"
#include "protocol/fault.hpp"
#include "protocol/release.hpp"

namespace drover::python {
namespace {

thread_local std::string last_text;
std::function<void(const std::exception_ptr&)> fault_reporter;

Status failing(Status status, std::string text) {
  last_text = std::move(text);
  return status;
}

}  // namespace

Status guarded(const std::function<void()>& work) noexcept {
  try {
    work();
    return Status::ok;
  } catch (const protocol::Fault& fault) {
    if (fault_reporter) fault_reporter(std::current_exception());
    return failing(Status::failed,
                   fault.what() + (fault.advice.empty() ? "" : "; try: " + fault.advice));
  } catch (const std::out_of_range& error) {
    return failing(Status::out_of_range, error.what());
  } catch (const std::bad_alloc&) {
    return failing(Status::out_of_memory, "an allocation was refused");
  } catch (const Error& error) {
    return failing(error.code() == ENOMEM ? Status::out_of_memory : Status::failed, error.what());
  } catch (const std::exception& error) {
    return failing(Status::failed, error.what());
  }
}

void set_text(std::string text) {
  last_text = std::move(text);
}

void report_faults_to(std::function<void(const std::exception_ptr&)> report) {
  fault_reporter = std::move(report);
}

extern "C" {

const char* drover_text(uint64_t* size) {
  *size = last_text.size();
  return last_text.data();
}

void drover_forget_text() {
  std::string().swap(last_text);
}

Status drover_release() {
  return guarded([] { set_text(std::string(protocol::release())); });
}
}

}  // namespace drover::python
