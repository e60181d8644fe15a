// As it is loaded, LLVM's OpenMP makes a file in /dev/shm, to notice a second copy of itself in the
// process, and it removes that only on an orderly exit. Here it gets one that has no name, so that
// a trainer leaves nothing there, however early it is killed.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <string_view>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names.
extern "C" int shm_open(const char* name, int flags, mode_t mode) {
  if ((flags & O_CREAT) != 0 && std::string_view(name).starts_with("/__KMP_REGISTERED_LIB_")) {
    return memfd_create("openmp", MFD_CLOEXEC);
  }
  return reinterpret_cast<decltype(&shm_open)>(dlsym(RTLD_NEXT, "shm_open"))(name, flags, mode);
}
