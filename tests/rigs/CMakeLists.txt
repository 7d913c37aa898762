# Static and without sanitizers, so that it runs in any sandbox.
file(GLOB agent_sources CONFIGURE_DEPENDS agent/*.c)
add_executable(scripted-agent ${agent_sources})
target_compile_options(scripted-agent PRIVATE -fno-sanitize=all)
target_link_options(scripted-agent PRIVATE -fno-sanitize=all -static)
