# The package is assembled where the launcher looks for it: lib/drover/python, beside bin.
set(package "${PROJECT_BINARY_DIR}/lib/drover/python/drover")

add_library(drover_python MODULE
  binding/boundary.cpp binding/graph.cpp binding/job.cpp binding/layers.cpp binding/stream.cpp)
target_link_libraries(drover_python PRIVATE drover_command_client drover_termination)
# The user's process has its own C++ library, which may be older.
target_link_options(drover_python PRIVATE -static-libstdc++ -static-libgcc "LINKER:--no-undefined"
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/binding/exports.map")
set_target_properties(drover_python PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "" INSTALL_RPATH_USE_LINK_PATH OFF)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/drover" drover/*.py drover/py.typed)
file(GLOB stale "${package}/*.py")
file(REMOVE ${stale} "${package}/py.typed")
foreach(module IN LISTS modules)
  file(MAKE_DIRECTORY "${package}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/drover/${module}" "${package}/${module}" SYMBOLIC)
endforeach()
