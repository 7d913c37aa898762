# The C runner calls the shared library, as a user would. It has a copy of its own of the core's
# base layer, for JSON.
file(GLOB runner_sources CONFIGURE_DEPENDS runners/c/*.c ${PROJECT_SOURCE_DIR}/core/base/*.c)
add_executable(conformance-c ${runner_sources} ${PROJECT_SOURCE_DIR}/examples/c/provider.c
                             ${PROJECT_SOURCE_DIR}/examples/c/store.c)
target_include_directories(conformance-c PRIVATE ${PROJECT_SOURCE_DIR}/core
                                                 ${PROJECT_SOURCE_DIR}/examples/c)
target_link_libraries(conformance-c PRIVATE moorage PkgConfig::MOORAGE_DEPS Threads::Threads)
