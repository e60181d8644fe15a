drover_program(print-settings SOURCES settings_main.cpp USES drover_settings)
set_target_properties(print-settings PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

find_program(PANDOC_PROGRAM pandoc)
if(NOT PANDOC_PROGRAM)
  message(STATUS "pandoc was not found, so the manual pages will not be built")
  return()
endif()

set(pages "")
foreach(name IN ITEMS drover.1 drover.toml.5 drover-supervisor.8)
  string(REGEX REPLACE ".*\\." "share/man/man" folder ${name})
  # man finds it here when build/bin is in PATH.
  set(page "${PROJECT_BINARY_DIR}/${folder}/${name}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  add_custom_command(OUTPUT "${page}"
    COMMAND "${PANDOC_PROGRAM}" --standalone --from markdown-smart-tex_math_dollars --to man
            --metadata "footer=Drover ${PROJECT_VERSION}" --output "${page}"
            "${CMAKE_CURRENT_SOURCE_DIR}/${name}.md"
    DEPENDS ${name}.md
    VERBATIM)
  install(FILES "${page}" DESTINATION ${folder})
  list(APPEND pages "${page}")
endforeach()
add_custom_target(manual ALL DEPENDS ${pages})
add_dependencies(programs manual)
