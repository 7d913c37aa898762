# The real core, whose calls on the system the linker sends through this folder's wrappers.
set(wrapped malloc calloc realloc strdup free mmap munmap mr_wall_time
            open openat socket pipe2 eventfd epoll_create1 inotify_init1 memfd_create recvmsg
            pwrite mr_store_commit mr_keeper_spawn mr_child_start mr_write_file mr_remove_tree)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)

# Built as for AddressSanitizer, arenas call malloc() for every allocation, so that each can fail.
set(arenas ${PROJECT_SOURCE_DIR}/core/base/memory.c)
set_source_files_properties(${arenas} PROPERTIES COMPILE_DEFINITIONS __SANITIZE_ADDRESS__=1)

file(GLOB host_sources CONFIGURE_DEPENDS host/*.c)
add_executable(fault-host ${host_sources} ${arenas}
               "$<FILTER:$<TARGET_OBJECTS:moorage-core>,EXCLUDE,/base/memory\\.c>")
target_include_directories(fault-host PRIVATE ${PROJECT_SOURCE_DIR}/include
                                              ${PROJECT_SOURCE_DIR}/core)
target_link_libraries(fault-host PRIVATE PkgConfig::MOORAGE_DEPS Threads::Threads)
target_link_options(fault-host PRIVATE LINKER:--as-needed ${wrapped})
add_dependencies(fault-host moorage-core scripted-agent)
