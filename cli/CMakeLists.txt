# The command is linked statically with the library, so that the one file can be copied anywhere.
file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(moorage-cli ${cli_sources})
target_link_libraries(moorage-cli PRIVATE moorage-static)
target_link_options(moorage-cli PRIVATE LINKER:--as-needed)
set_target_properties(moorage-cli PROPERTIES OUTPUT_NAME moorage
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_CROSSCOMPILING AND NOT MOORAGE_SANITIZE)
  add_custom_command(TARGET moorage-cli POST_BUILD
    COMMAND moorage-cli --man > ${PROJECT_BINARY_DIR}/moorage.1
    COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/completion
    COMMAND moorage-cli completion bash > ${PROJECT_BINARY_DIR}/completion/moorage
    COMMAND moorage-cli completion zsh > ${PROJECT_BINARY_DIR}/completion/_moorage
    COMMAND moorage-cli completion fish > ${PROJECT_BINARY_DIR}/completion/moorage.fish)
endif()
