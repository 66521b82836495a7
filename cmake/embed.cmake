# Writes OUTPUT, a C++ file that defines embedded_file() for the FILES under FOLDER.
set(table "")
foreach(path IN LISTS FILES)
  file(READ "${FOLDER}/${path}" text)
  string(APPEND table "  if (path == \"${path}\") return R\"embedded(${text})embedded\";\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"gpu/embedded.hpp\"

#include <stdexcept>

std::string_view foveal::gpu::embedded_file(std::string_view path) {
${table}  throw std::logic_error(\"no such kernel file is embedded\");
}
")
