find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(hwy 1.0.3 REQUIRED)
find_path(OPENCL_HEADERS CL/cl.h REQUIRED)

embed_files(embedded.cpp kernel_files "${CMAKE_CURRENT_SOURCE_DIR}/gpu" *.h)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.cpp cpu/*.cpp gpu/*.cpp ops/*.cpp plan/*.cpp)
add_library(foveal STATIC ${sources} embedded.cpp)
add_library(foveal::foveal ALIAS foveal)
target_compile_features(foveal PUBLIC cxx_std_20)
target_include_directories(
  foveal
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}" "${OPENCL_HEADERS}")
target_link_libraries(foveal PRIVATE fmt::fmt hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
# Operators list themselves, so a linker would drop those that only a pipeline's text names.
target_link_options(foveal INTERFACE
                    "LINKER:--push-state,--whole-archive,$<TARGET_FILE:foveal::foveal>,--pop-state")

# Highway's NEON target has +crypto, so std::array could not construct its vectors without that.
# Only intrinsics that foveal never calls emit those instructions.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  target_compile_options(foveal PRIVATE -march=armv8-a+crypto)
endif()

# Otherwise GCC keeps a branch around each bin's arithmetic, and cannot use vectors. No value changes.
set_source_files_properties(cpu/running_loops.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

# Each folder compiles as one file, since headers, Highway's most of all, cost more than our code.
# Files that Highway includes once per instruction set stay apart.
set_target_properties(foveal PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder)
  string(MAKE_C_IDENTIFIER "${folder}" group)
  file(STRINGS "${source}" includes_itself REGEX "^#define HWY_TARGET_INCLUDE")
  if(NOT includes_itself)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endif()
endforeach()

# For the project's own programs, which may use the headers under src.
add_library(foveal_internal INTERFACE)
target_include_directories(foveal_internal INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(foveal_internal INTERFACE fmt::fmt)

if(FOVEAL_CLI OR FOVEAL_PYTHON)
  find_package(JPEG REQUIRED)
  find_package(PNG REQUIRED)
  find_package(TIFF 4.5 REQUIRED)
  # Debian 12's libwebp has no CMake package.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(foveal_webp REQUIRED IMPORTED_TARGET GLOBAL libwebp libwebpdemux)
  file(GLOB io_sources CONFIGURE_DEPENDS io/*.cpp)
  add_library(foveal_io STATIC ${io_sources})
  add_library(foveal::io ALIAS foveal_io)
  set_target_properties(foveal_io PROPERTIES EXPORT_NAME io UNITY_BUILD ON
                                             UNITY_BUILD_BATCH_SIZE 0)
  # libjpeg and the kernel dialect both define GLOBAL.
  set_source_files_properties(io/pcd.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(foveal_io PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(foveal_io PUBLIC foveal PRIVATE fmt::fmt JPEG::JPEG PNG::PNG TIFF::TIFF
                                                       PkgConfig::foveal_webp)
endif()

# A wheel leaves the C++ package out, but `cmake --install --component development` still has it.
set(development COMPONENT development)
if(SKBUILD)
  list(APPEND development EXCLUDE_FROM_ALL)
endif()
include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/foveal")
write_basic_package_version_file(foveal-config-version.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/" TYPE INCLUDE ${development})
install(FILES "${PROJECT_SOURCE_DIR}/cmake/foveal-config.cmake"
              "${CMAKE_CURRENT_BINARY_DIR}/foveal-config-version.cmake"
        DESTINATION "${package_folder}" ${development})
install(TARGETS foveal EXPORT foveal-targets ARCHIVE ${development})
install(EXPORT foveal-targets NAMESPACE foveal:: DESTINATION "${package_folder}" ${development})
if(FOVEAL_CLI OR FOVEAL_PYTHON)
  install(TARGETS foveal_io EXPORT foveal-io-targets ARCHIVE ${development})
  install(EXPORT foveal-io-targets NAMESPACE foveal:: DESTINATION "${package_folder}" ${development})
endif()
