file(GLOB bench_sources CONFIGURE_DEPENDS c/*.c)
add_executable(bench-c ${bench_sources})
target_link_libraries(bench-c PRIVATE moorage-static)
