# The command is linked statically with the library, so that the one file can be copied anywhere.
file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(moorage-cli ${cli_sources})
target_link_libraries(moorage-cli PRIVATE moorage-static)
target_link_options(moorage-cli PRIVATE LINKER:--as-needed)
set_target_properties(moorage-cli PROPERTIES OUTPUT_NAME moorage
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_CROSSCOMPILING AND NOT MOORAGE_SANITIZE)
  add_custom_command(TARGET moorage-cli POST_BUILD
    COMMAND moorage-cli --man > ${PROJECT_BINARY_DIR}/moorage.1)
endif()
