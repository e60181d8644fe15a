drover_program(gpu-checks
  SOURCES kernels.cpp main.cpp models.cpp training.cpp
          ../pipeline/stress.cpp ../pipeline/threaded_device.cpp
  USES "$<LINK_LIBRARY:WHOLE_ARCHIVE,drover_models>")

if(NOT DROVER_CUDA)
  drover_program(stand-in-trainer SOURCES stand_in.cpp ${drover_root}/dist-runtime/train/main.cpp
    USES drover_trainer)
endif()
