pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
file(GLOB unit_sources CONFIGURE_DEPENDS *.c)
add_executable(unit-tests ${unit_sources})
if(MOORAGE_SANITIZE MATCHES thread)
  target_sources(unit-tests PRIVATE tsan/main.c)
endif()
target_link_libraries(unit-tests PRIVATE moorage-core PkgConfig::CRITERION)
target_link_options(unit-tests PRIVATE LINKER:--wrap=calloc) # for shortage.c
set_property(SOURCE http.c PROPERTY COMPILE_DEFINITIONS "RIGS=\"${PROJECT_SOURCE_DIR}/tests/rigs\"")
add_dependencies(unit-tests scripted-agent)
add_test(NAME unit COMMAND unit-tests --jobs 5) # most of their time is spent waiting
