# What `cmake --install` puts in place. Packages for other languages take only some components:
#   command       the moorage command
#   manual        its manual page
#   completion    its completion for bash, zsh and fish
#   runtime       the shared library and the keeper
#   development   the headers, the static library, the CMake package and the pkg-config file
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/moorage)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(TARGETS moorage-cli COMPONENT command)
install(FILES ${PROJECT_BINARY_DIR}/moorage.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
        COMPONENT manual OPTIONAL)
foreach(script bash-completion/completions/moorage zsh/site-functions/_moorage
               fish/vendor_completions.d/moorage.fish)
  get_filename_component(name ${script} NAME)
  get_filename_component(folder ${script} DIRECTORY)
  install(FILES ${PROJECT_BINARY_DIR}/completion/${name}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder} COMPONENT completion OPTIONAL)
endforeach()
install(TARGETS moorage-keeper DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/moorage COMPONENT runtime)
install(TARGETS moorage moorage-static EXPORT moorage-targets
        LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        ARCHIVE COMPONENT development)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT development)
install(EXPORT moorage-targets NAMESPACE moorage:: DESTINATION ${package_dir}
        COMPONENT development)

list(JOIN moorage_modules " " required_modules)
configure_file(cmake/moorage-config.cmake.in moorage-config.cmake @ONLY)
write_basic_package_version_file(moorage-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/moorage-config.cmake
              ${PROJECT_BINARY_DIR}/moorage-config-version.cmake
        DESTINATION ${package_dir} COMPONENT development)

# Its paths start from the file's own place, so the installed tree can be moved.
file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/moorage.pc.in moorage.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/moorage.pc DESTINATION ${pkgconfig_dir} COMPONENT development)
