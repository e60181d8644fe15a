drover_library(drover_protocol
  SOURCES cause.cpp control.cpp footprint.cpp frame.cpp gpu_survey.cpp job_spec.cpp manifest.cpp
          batch_size.cpp part_sums.cpp progress.cpp release.cpp runtime.cpp working_set.cpp
  USES drover_base nlohmann_json::nlohmann_json)

# Builds for different machines can work together if these files were the same.
file(GLOB spoken *.hpp *.cpp)
list(APPEND spoken "${drover_root}/dist-runtime/store/wire.hpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${spoken})
set(digest "")
foreach(file IN LISTS spoken)
  file(SHA256 "${file}" hash)
  string(SHA256 digest "${digest}${hash}")
endforeach()
string(SUBSTRING "${digest}" 0 8 digest)
set_source_files_properties(release.cpp
  PROPERTIES COMPILE_DEFINITIONS DROVER_RELEASE="${PROJECT_VERSION}+${digest}")
