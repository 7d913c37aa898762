# The C examples of plug-ins. Each runs the kit on itself.
foreach(kind provider store)
  add_executable(example-${kind} ${PROJECT_SOURCE_DIR}/examples/c/${kind}.c)
  target_link_libraries(example-${kind} PRIVATE moorage)
  add_test(NAME example-${kind} COMMAND example-${kind})
  set_tests_properties(example-${kind} PROPERTIES
    ENVIRONMENT MOORAGE_HOME=${CMAKE_CURRENT_BINARY_DIR}/home TIMEOUT 300)
endforeach()
