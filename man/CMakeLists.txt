find_program(PANDOC_PROGRAM pandoc)
if(NOT PANDOC_PROGRAM)
  message(STATUS "pandoc was not found, so drover(1) will not be built")
  return()
endif()

# man finds it here when build/bin is in PATH.
set(page "${PROJECT_BINARY_DIR}/share/man/man1/drover.1")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/man/man1")
add_custom_command(OUTPUT "${page}"
  COMMAND "${PANDOC_PROGRAM}" --standalone --from markdown-smart-tex_math_dollars --to man
          --metadata "footer=Drover ${PROJECT_VERSION}" --output "${page}"
          "${CMAKE_CURRENT_SOURCE_DIR}/drover.1.md"
  DEPENDS drover.1.md
  VERBATIM)
add_custom_target(manual DEPENDS "${page}")
add_dependencies(programs manual)
