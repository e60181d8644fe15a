# A trainer with a model of its own. docs/api.md explains it.
cmake_minimum_required(VERSION 3.28)
project(Gin LANGUAGES C CXX)

find_package(Drover REQUIRED)
add_executable(gin gin.cpp)
target_link_libraries(gin PRIVATE Drover::drover)
