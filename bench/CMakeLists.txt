add_executable(call_cost call_cost.cpp)
target_link_libraries(call_cost PRIVATE foveal foveal_internal)
