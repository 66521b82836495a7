# A build with NumPy 2's headers runs with NumPy 1 too.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
embed_files(embedded.cpp manual_pages "${PROJECT_SOURCE_DIR}/docs/operators" *.md)
target_sources(_core PRIVATE embedded.cpp)
set_source_files_properties(embedded.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(_core PRIVATE foveal_io foveal_internal Python::NumPy)
target_compile_definitions(_core PRIVATE FOVEAL_VERSION="${PROJECT_VERSION}")
# A small call makes dozens of calls to the interpreter.
target_compile_options(_core PRIVATE -fno-plt)
install(TARGETS _core LIBRARY DESTINATION foveal)
