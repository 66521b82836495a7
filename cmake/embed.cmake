# Builds text files into a program. See src/core/embedded.hpp.

# Has the build write `output`, which defines `function` for the files in `folder` that match.
function(embed_files output function folder pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/${pattern}")
  list(TRANSFORM files PREPEND "${folder}/" OUTPUT_VARIABLE paths)
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${folder}" "-DFILES=${files}" "-DFUNCTION=${function}"
            "-DOUTPUT=${output}" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${paths} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    VERBATIM)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  set(table "")
  foreach(path IN LISTS FILES)
    file(READ "${FOLDER}/${path}" text)
    string(APPEND table "    {\"${path}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(WRITE "${OUTPUT}" "#include \"core/embedded.hpp\"

std::span<const foveal::EmbeddedFile> foveal::${FUNCTION}() {
  static constexpr EmbeddedFile kFiles[] = {
${table}  };
  return kFiles;
}
")
endif()
