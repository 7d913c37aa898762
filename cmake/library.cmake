# The keeper, the core, and the two libraries made of it.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes;-Wvla>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wno-missing-field-initializers;-fno-strict-aliasing>"
                    "$<$<BOOL:${MOORAGE_WERROR}>:-Werror>")

# The keeper runs inside sandboxes, on libc alone, so no sanitizer's runtime goes into it.
file(GLOB keeper_sources CONFIGURE_DEPENDS core/keeper/*.c core/gateway/*.c)
add_executable(moorage-keeper ${keeper_sources} core/base/clock.c core/keeper/program/main.c)
target_include_directories(moorage-keeper PRIVATE core)
target_include_directories(moorage-keeper PRIVATE ${MOORAGE_DEPS_INCLUDE_DIRS})
target_link_libraries(moorage-keeper PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
target_link_options(moorage-keeper PRIVATE $<$<NOT:$<CONFIG:Debug>>:-s>)

if(MOORAGE_SANITIZE)
  target_compile_options(moorage-keeper PRIVATE -fsanitize=undefined
                                                -fsanitize-undefined-trap-on-error)
  add_compile_options(-fsanitize=${MOORAGE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${MOORAGE_SANITIZE})
endif()

# The library carries the keeper's bytes, so that it needs no path to find it by.
set(keeper_file ${PROJECT_BINARY_DIR}/moorage-keeper)
set_source_files_properties(core/keeper/program/embedded.c PROPERTIES
  COMPILE_DEFINITIONS "MR_KEEPER_FILE=\"${keeper_file}\"" OBJECT_DEPENDS ${keeper_file})

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.c)
list(FILTER core_sources EXCLUDE REGEX "/core/(keeper|gateway)/")
add_library(moorage-core OBJECT ${core_sources} core/keeper/wire.c core/gateway/host_pattern.c
                                core/keeper/disk_reserve.c core/keeper/program/embedded.c)
add_dependencies(moorage-core moorage-keeper)
target_include_directories(moorage-core PUBLIC include core)
target_link_libraries(moorage-core PUBLIC PkgConfig::MOORAGE_DEPS Threads::Threads)
target_link_options(moorage-core INTERFACE LINKER:--as-needed)

set(symbol_map ${PROJECT_SOURCE_DIR}/cmake/libmoorage.map)
add_library(moorage SHARED)
target_link_libraries(moorage PRIVATE moorage-core)
target_link_options(moorage PRIVATE LINKER:--no-undefined LINKER:--version-script=${symbol_map})
# The ABI only grows, so the soname stays whatever the version.
set_target_properties(moorage PROPERTIES SOVERSION 1 VERSION 1.${PROJECT_VERSION}
                                         LINK_DEPENDS ${symbol_map})

# One object whose hidden symbols are made local, so that the archive too exports only moor_*.
add_custom_command(OUTPUT moorage.o
  COMMAND ${CMAKE_LINKER} -r -o moorage.o $<TARGET_OBJECTS:moorage-core>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden moorage.o
  DEPENDS moorage-core $<TARGET_OBJECTS:moorage-core> COMMAND_EXPAND_LISTS VERBATIM)
add_library(moorage-static STATIC ${PROJECT_BINARY_DIR}/moorage.o)
target_link_libraries(moorage-static INTERFACE PkgConfig::MOORAGE_DEPS Threads::Threads)
set_target_properties(moorage-static PROPERTIES OUTPUT_NAME moorage EXPORT_NAME static
                                                LINKER_LANGUAGE C)

foreach(library moorage moorage-static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
