find_package(CLI11 2.1 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(foveal_cli ${sources})
set_target_properties(foveal_cli PROPERTIES OUTPUT_NAME foveal UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# The parser's headers take as long to compile as all the rest.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(foveal_cli PRIVATE FOVEAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(foveal_cli PRIVATE foveal::io foveal_internal CLI11::CLI11)

if(SKBUILD)
  # foveal/__main__.py starts it.
  install(TARGETS foveal_cli DESTINATION foveal/bin)
else()
  install(TARGETS foveal_cli)
endif()
