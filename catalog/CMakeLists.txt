drover_library(drover_catalog SOURCES inputs.cpp metrics.cpp models.cpp tasks.cpp USES drover_graph)

# Apart, since only the launcher reads TOML.
drover_library(drover_settings
  SOURCES read_settings.cpp settings.cpp settings_text.cpp
  USES drover_catalog drover_document)
