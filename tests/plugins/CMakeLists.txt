# The C examples of plug-ins pass the kit.
set(examples ${PROJECT_SOURCE_DIR}/examples/c)
find_package(SQLite3 REQUIRED)
add_executable(check-plugins ${examples}/check_plugins.c ${examples}/provider.c ${examples}/store.c)
target_link_libraries(check-plugins PRIVATE moorage SQLite::SQLite3)
add_test(NAME plugin-examples COMMAND check-plugins ${CMAKE_CURRENT_BINARY_DIR}/home)
