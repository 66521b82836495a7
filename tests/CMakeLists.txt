find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CUDAToolkit 12 QUIET)

file(GLOB sources CONFIGURE_DEPENDS cpp/*_test.cpp)
add_executable(foveal_tests ${sources} cpp/support.cpp)
set_target_properties(foveal_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 7)
# Optimising test bodies takes far longer than running them.
target_compile_options(foveal_tests PRIVATE -O0)
target_compile_definitions(foveal_tests PRIVATE FOVEAL_VERSION="${PROJECT_VERSION}")
target_include_directories(foveal_tests PRIVATE cpp "${OPENCL_HEADERS}")
target_link_libraries(foveal_tests PRIVATE foveal::io foveal_internal GTest::gtest_main ZLIB::ZLIB)
add_dependencies(foveal_tests foveal_cli)
if(CUDAToolkit_FOUND)
  target_sources(foveal_tests PRIVATE cpp/cuda/graph_test.cpp)
  target_link_libraries(foveal_tests PRIVATE CUDA::cudart_static)
endif()
# One process for all, so that each kernel is built once.
add_test(NAME foveal_tests COMMAND foveal_tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

add_test(NAME installed_package
         COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/cpp/installed_package.sh" "${PROJECT_SOURCE_DIR}"
                 "${PROJECT_BINARY_DIR}" "${CMAKE_CXX_COMPILER}" $<TARGET_FILE:foveal_cli>)

# Not among ctest's tests: it runs last, on the kernels that all the suites dumped.
add_executable(foveal_nvrtc_tests cpp/cuda/nvrtc_test.cpp)
target_link_libraries(foveal_nvrtc_tests PRIVATE foveal foveal_internal GTest::gtest_main)
