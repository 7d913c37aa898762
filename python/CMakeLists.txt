# The wheel's native parts: the extension, with the core inside it, and the command.
cmake_minimum_required(VERSION 3.22)
project(moorage-python LANGUAGES C)

add_subdirectory(.. core EXCLUDE_FROM_ALL)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_program(SWIG swig REQUIRED)

set(root ${PROJECT_SOURCE_DIR}/..)
add_custom_command(OUTPUT native.c
  COMMAND ${SWIG} -python -noproxy -I${root}/include -outdir . -o native.c ${root}/bindings/moorage.i
  DEPENDS ${root}/bindings/moorage.i ${root}/include/moorage/async.h VERBATIM)

Python_add_library(_native MODULE native.c)
set_target_properties(_native PROPERTIES SUFFIX .abi3.so C_VISIBILITY_PRESET hidden)
target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(_native PRIVATE moorage-static)
target_link_options(_native PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
add_dependencies(_native moorage-cli)

install(TARGETS _native DESTINATION moorage)
install(TARGETS moorage-cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
