# An installation is relocatable, and has all that it needs but glibc. docs/install.md has its layout.

install(TARGETS ${programs} DESTINATION bin)
install(FILES launcher/completions/drover.bash DESTINATION share/bash-completion/completions RENAME drover)
install(FILES launcher/completions/drover.zsh DESTINATION share/zsh/site-functions RENAME _drover)
install(FILES CHANGELOG.md CONTRIBUTING.md LICENSE README.md DESTINATION share/doc/drover)
install(DIRECTORY configs docs examples man DESTINATION share/doc/drover
  REGEX "/(configs|gin|python)/(data|out|build)$|/man/(CMakeLists.txt|.*cpp)$" EXCLUDE)

# Conda's names for the libraries whose code is within the programs.
set(compiled_in asio cli11 libboost-headers magic_enum nlohmann_json tomlplusplus xxhash zstd-static)

if(DROVER_RUNTIME)
  list(APPEND compiled_in fast_float)
endif()
if(DROVER_TRAINER)
  add_dependencies(programs drover_api)
  install(TARGETS drover_api EXPORT Drover DESTINATION lib INCLUDES DESTINATION include)
  install(EXPORT Drover NAMESPACE Drover:: FILE DroverTargets.cmake DESTINATION lib/cmake/Drover)
  install(FILES "${PROJECT_BINARY_DIR}/installed/DroverConfig.cmake"
                "${PROJECT_BINARY_DIR}/DroverConfigVersion.cmake" DESTINATION lib/cmake/Drover)
  install(DIRECTORY include/ "${PROJECT_BINARY_DIR}/include/" DESTINATION include
    FILES_MATCHING PATTERN "*.hpp")
endif()

list(TRANSFORM programs PREPEND "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/" OUTPUT_VARIABLE files)
install(CODE "
  set(lister [[$<TARGET_FILE:list-libraries>]])
  set(programs [[${files}]])
  set(compiled_in [[${compiled_in}]])
  set(environment [[${CMAKE_PREFIX_PATH}]])
  include([[${CMAKE_CURRENT_LIST_DIR}/bundle.cmake]])")

# After that step, which empties lib/drover.
if(TARGET drover_python)
  install(TARGETS drover_python DESTINATION lib/drover/python/drover)
  install(DIRECTORY python/drover DESTINATION lib/drover/python PATTERN __pycache__ EXCLUDE)
endif()
