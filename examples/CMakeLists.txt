cmake_minimum_required(VERSION 3.25)
project(foveal_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(foveal REQUIRED COMPONENTS io)
  enable_testing()
endif()

add_executable(prepare_frame prepare_frame.cpp)
target_link_libraries(prepare_frame PRIVATE foveal::foveal)
add_test(NAME example_prepare_frame COMMAND prepare_frame)

add_executable(flat_field flat_field.cpp)
target_link_libraries(flat_field PRIVATE foveal::foveal)
add_test(NAME example_flat_field COMMAND flat_field)

add_executable(thumbnail thumbnail.cpp)
target_link_libraries(thumbnail PRIVATE foveal::io)

add_executable(birds_eye birds_eye.cpp)
target_link_libraries(birds_eye PRIVATE foveal::io)

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  add_executable(cuda_graph cuda_graph.cpp)
  target_link_libraries(cuda_graph PRIVATE foveal::foveal CUDA::cudart_static)
  add_test(NAME example_cuda_graph COMMAND cuda_graph)
  set_tests_properties(example_cuda_graph PROPERTIES SKIP_RETURN_CODE 77)
endif()
