cmake_minimum_required(VERSION 3.22)

file(STRINGS include/moorage/base.h version_line REGEX "define MOOR_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(moorage VERSION ${version} LANGUAGES C
        DESCRIPTION "Coding agents in sandboxes, with conversations that outlive their host")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "Moorage runs on Linux only.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

option(BUILD_TESTING "Build the tests, which need Criterion" OFF)
option(MOORAGE_WERROR "Treat warnings as errors" OFF)
set(MOORAGE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)
add_subdirectory(cli)
include(cmake/install.cmake)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
