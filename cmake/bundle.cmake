# Run by the install step. It copies the libraries that `lister` finds for `programs`, and writes the
# notices for those and for `compiled_in`, from what the conda `environment` knows of them.

cmake_minimum_required(VERSION 3.28)

set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
cmake_path(ABSOLUTE_PATH prefix)
set(libraries "${prefix}/lib/drover")
set(documents "${prefix}/share/doc/drover")

execute_process(COMMAND "${lister}" ${programs} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" listing "${listing}")

# Removed, and not written over, since a job may be running from them.
file(REMOVE_RECURSE "${libraries}" "${documents}/licenses")
file(MAKE_DIRECTORY "${libraries}")
set(sources "")
foreach(line IN LISTS listing)
  string(REPLACE "\t" ";" fields "${line}")
  list(POP_FRONT fields name source)
  if(IS_ABSOLUTE "${source}")
    file(COPY_FILE "${source}" "${libraries}/${name}")
    file(CHMOD "${libraries}/${name}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    list(APPEND sources "${source}")
  else()
    file(CREATE_LINK "${source}" "${libraries}/${name}" SYMBOLIC)
  endif()
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_PREFIX}/lib/drover/${name}")
endforeach()

# A smaller installation must not be left with the programs of an earlier one.
foreach(name IN ITEMS drover-graph drover-server drover-sampler drover-trainer)
  if(NOT programs MATCHES ${name})
    file(REMOVE "${prefix}/bin/${name}")
  endif()
endforeach()
if(NOT programs MATCHES drover-trainer)
  file(REMOVE_RECURSE "${prefix}/lib/libdrover.so" "${prefix}/lib/cmake/Drover" "${prefix}/include/drover")
endif()

# As they were built, their rpaths go on to the environment.
foreach(program IN LISTS programs)
  cmake_path(GET program FILENAME name)
  if(NOT name STREQUAL drover-supervisor)
    file(RPATH_SET FILE "${prefix}/bin/${name}" NEW_RPATH "$ORIGIN/../lib/drover")
  endif()
endforeach()
if(EXISTS "${prefix}/lib/libdrover.so")
  file(RPATH_SET FILE "${prefix}/lib/libdrover.so" NEW_RPATH "$ORIGIN/drover")
endif()

# The supervisor is linked statically, with the C library of the sysroot.
list(APPEND compiled_in sysroot_linux-64 sysroot_linux-aarch64)
file(REAL_PATH "${environment}" environment)
file(GLOB records "${environment}/conda-meta/*.json")
set(rows "")
foreach(record IN LISTS records)
  file(READ "${record}" json)
  set(own "")
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH relative "${environment}" "${source}")
    string(FIND "${json}" "\"${relative}\"" at)
    if(at GREATER_EQUAL 0)
      list(APPEND own "${source}")
    endif()
  endforeach()
  cmake_path(GET record STEM LAST_ONLY stem)
  string(REGEX MATCH "^(.+)-([^-]+)-[^-]+$" stem "${stem}")
  set(package "${CMAKE_MATCH_1}")
  set(version "${CMAKE_MATCH_2}")
  if(NOT own AND NOT package IN_LIST compiled_in)
    continue()
  endif()

  list(REMOVE_ITEM sources ${own} "")
  string(JSON license ERROR_VARIABLE unknown GET "${json}" license)
  string(JSON unpacked ERROR_VARIABLE unknown GET "${json}" extracted_package_dir)
  if(EXISTS "${unpacked}/info/licenses")
    file(COPY "${unpacked}/info/licenses/" DESTINATION "${documents}/licenses/${package}"
      NO_SOURCE_PERMISSIONS)
  endif()
  # Some keep it among their files.
  string(REGEX MATCHALL "\"share/licenses/[^\"]+\"" texts "${json}")
  foreach(text IN LISTS texts)
    string(REPLACE "\"" "" text "${text}")
    file(COPY "${environment}/${text}" DESTINATION "${documents}/licenses/${package}"
      NO_SOURCE_PERMISSIONS)
  endforeach()
  if(NOT EXISTS "${documents}/licenses/${package}")
    string(APPEND license " (its package has no text)")
  endif()
  string(APPEND rows "| ${package} | ${version} | ${license} |\n")
endforeach()

foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  message(WARNING "No conda package has ${source}, so its licence is not among the notices")
  string(APPEND rows "| ${name} | | not known |\n")
endforeach()

file(WRITE "${documents}/NOTICES.md" "# Notices

Drover is under the Apache License 2.0; see `LICENSE`. This installation also has the libraries below, in
`lib/drover` or compiled into its programs. Each is conda-forge's build of that name and version, unchanged,
and conda-forge's recipe for it names its source. Their licences are in `licenses/`.

A library in `lib/drover` can be replaced by another build of it. `drover-supervisor` is linked statically
with the GNU C library of the sysroot, and can be linked with another by building it from Drover's source.

| Package | Version | Licence |
|---|---|---|
${rows}")
