drover_library(drover_protocol
  SOURCES cause.cpp control.cpp footprint.cpp frame.cpp gpu_survey.cpp job_spec.cpp manifest.cpp progress.cpp
          runtime.cpp
  USES drover_base nlohmann_json::nlohmann_json)
