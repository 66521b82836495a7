include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(fmt)
find_dependency(hwy)
include("${CMAKE_CURRENT_LIST_DIR}/foveal-targets.cmake")

# The codecs are needed only by programs that ask for the component io.
if("io" IN_LIST foveal_FIND_COMPONENTS)
  find_dependency(JPEG)
  find_dependency(PNG)
  include("${CMAKE_CURRENT_LIST_DIR}/foveal-io-targets.cmake")
endif()
