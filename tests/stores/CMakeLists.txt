add_executable(bench-appends appends.c)
target_link_libraries(bench-appends PRIVATE moorage-core)
