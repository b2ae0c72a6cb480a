# Writes the linker's version script, by which libgx exports only what src/exported_names.txt lists.
function(gx_restrict_exports target list)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
  file(STRINGS ${list} names REGEX "^gx::")
  # A name is followed by its parameters, or by a member of its own.
  list(TRANSFORM names APPEND "[!a-z0-9_]*;\n")
  string(REPLACE ";\n;" ";\n" patterns "${names}")
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: extern \"C++\" {\n${patterns}}; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()
