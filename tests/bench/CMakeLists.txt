add_executable(bench-events events.c)
target_link_libraries(bench-events PRIVATE moorage-static)
target_compile_definitions(bench-events PRIVATE "AGENT=\"$<TARGET_FILE:scripted-agent>\"")
add_dependencies(bench-events scripted-agent)
