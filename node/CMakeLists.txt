# The Node addon. node/build.js builds and installs it.
add_library(moorage-node MODULE addon.c)
target_link_libraries(moorage-node PRIVATE moorage-static)
target_link_options(moorage-node PRIVATE LINKER:--as-needed,--exclude-libs,ALL)
set_target_properties(moorage-node PROPERTIES OUTPUT_NAME moorage)

add_library(moorage-node-libraries MODULE libraries.c)
target_link_libraries(moorage-node-libraries PRIVATE PkgConfig::MOORAGE_DEPS)
target_link_options(moorage-node-libraries PRIVATE LINKER:--no-as-needed)
set_target_properties(moorage-node-libraries PROPERTIES OUTPUT_NAME libraries)

foreach(addon moorage-node moorage-node-libraries)
  target_include_directories(${addon} SYSTEM PRIVATE ${MOORAGE_NODE_HEADERS})
  # Node unloads an addon when the last Worker that used it ends, though threads may still run it.
  target_link_options(${addon} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${addon} PROPERTIES PREFIX "" SUFFIX .node)
  install(TARGETS ${addon} DESTINATION . COMPONENT node EXCLUDE_FROM_ALL)
endforeach()

add_dependencies(moorage-node moorage-node-libraries moorage-cli)
install(PROGRAMS $<TARGET_FILE:moorage-cli> DESTINATION . COMPONENT node EXCLUDE_FROM_ALL)
