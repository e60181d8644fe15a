# What every target of this project shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH drover_root)

add_library(drover_options INTERFACE)
target_include_directories(drover_options INTERFACE
  "${drover_root}" "${drover_root}/include" "${PROJECT_BINARY_DIR}/include")
target_compile_options(drover_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wnon-virtual-dtor>"
  # Designated initialisers leave out the fields whose defaults are wanted.
  "$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>"
  "$<$<COMPILE_LANGUAGE:CXX>:-ffunction-sections;-fdata-sections;-fno-semantic-interposition>"
  "$<$<COMPILE_LANGUAGE:CXX>:-ffile-prefix-map=${drover_root}/=>")
if(CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 32)
  # These warn of what joining the files brings about. clang-tidy checks each file alone.
  target_compile_options(drover_options INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-Wno-shadow> $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()
target_link_options(drover_options INTERFACE "LINKER:--gc-sections,--as-needed")

# drover_library(NAME SOURCES file... [USES target...])
function(drover_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC drover_options ${arg_USES})
endfunction()

# drover_program(NAME SOURCES file... [USES target...])
function(drover_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE drover_options ${arg_USES})
endfunction()
