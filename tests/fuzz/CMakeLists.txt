# Only `ci/build fuzz` has libFuzzer.
if(NOT MOORAGE_SANITIZE MATCHES fuzzer)
  return()
endif()

file(GLOB fuzz_sources CONFIGURE_DEPENDS *.c)
set(core ${PROJECT_SOURCE_DIR}/core)
add_executable(fuzz ${fuzz_sources} ${core}/gateway/control.c ${core}/gateway/proxy.c
                    ${core}/keeper/builtins.c ${core}/keeper/descendants.c)
target_link_libraries(fuzz PRIVATE moorage-core)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)

# See STAND_IN in fuzz.h.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${fuzz_sources})
foreach(source ${fuzz_sources})
  file(READ ${source} text)
  string(REGEX MATCHALL "STAND_IN\\([^)]+" names "${text}")
  list(TRANSFORM names REPLACE ".* " "LINKER:--wrap=")
  target_link_options(fuzz PRIVATE ${names})
endforeach()
