drover_library(drover_protocol
  SOURCES cause.cpp control.cpp frame.cpp gpu_survey.cpp job_layout.cpp progress.cpp release.cpp
          runtime.cpp
  USES drover_catalog)
drover_library(drover_transfer SOURCES transfer.cpp USES drover_protocol drover_compression)

# Builds for different machines can work together if these files were the same.
file(GLOB spoken *.hpp *.cpp ../budget/*pp ../catalog/train_spec.hpp ../catalog/metrics.hpp
  ../dist-runtime/data/rpc/calls.*pp ../dist-runtime/data/loaders/messages.*pp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${spoken})
set(digest "")
foreach(file IN LISTS spoken)
  file(SHA256 "${file}" hash)
  string(SHA256 digest "${digest}${hash}")
endforeach()
string(SUBSTRING "${digest}" 0 8 digest)
set_source_files_properties(release.cpp
  PROPERTIES COMPILE_DEFINITIONS DROVER_RELEASE="${PROJECT_VERSION}+${digest}")
