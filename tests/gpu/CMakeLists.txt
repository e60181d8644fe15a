drover_program(gpu-checks
  SOURCES kernels.cpp main.cpp models.cpp training.cpp
          ../pipeline/stress.cpp ../pipeline/threaded_device.cpp
  USES "$<LINK_LIBRARY:WHOLE_ARCHIVE,drover_models>")

add_library(shared_gpu OBJECT EXCLUDE_FROM_ALL shared_gpu.cpp)
target_link_libraries(shared_gpu PRIVATE drover_compute)

if(NOT DROVER_CUDA)
  drover_program(stand-in-trainer SOURCES stand_in.cpp ${drover_root}/dist-runtime/train/main.cpp
    USES drover_trainer)
endif()
