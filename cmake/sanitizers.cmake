# Findings go to files in findings/, since a supervisor's error output is on another host.

set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -D_GLIBCXX_ASSERTIONS")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0) # Unoptimised, the headers are most of the work.
add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)

find_program(SYMBOLIZER llvm-symbolizer REQUIRED)
file(CONFIGURE OUTPUT sanitizer_options.c CONTENT [[
#define SYMBOLIZER "external_symbolizer_path='@SYMBOLIZER@':"
const char* __asan_default_options(void) { return SYMBOLIZER "handle_abort=1:log_path='@PROJECT_BINARY_DIR@/findings/asan'"; }
const char* __ubsan_default_options(void) { return SYMBOLIZER "print_stacktrace=1:log_path='@PROJECT_BINARY_DIR@/findings/ubsan'"; }
]])
add_library(drover_sanitizer_options OBJECT "${PROJECT_BINARY_DIR}/sanitizer_options.c")
target_sources(drover_options INTERFACE "$<TARGET_OBJECTS:drover_sanitizer_options>")
