find_package(CLI11 2.1 REQUIRED)
find_package(fmt 9 REQUIRED)

add_executable(foveal_cli demo.cpp main.cpp photos.cpp scene.cpp sheet.cpp)
set_target_properties(foveal_cli PROPERTIES OUTPUT_NAME foveal UNITY_BUILD ON)
target_compile_definitions(foveal_cli PRIVATE FOVEAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(foveal_cli PRIVATE foveal::io CLI11::CLI11 fmt::fmt)

if(SKBUILD)
  install(TARGETS foveal_cli DESTINATION "${SKBUILD_SCRIPTS_DIR}")
else()
  install(TARGETS foveal_cli)
endif()
