# embed_file(FILE) lets C code say `static const char text[] = {#include "dir/FILE.inc"};`
# to get the bytes of dir/FILE with a terminator.
function(embed_file file)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
  file(READ ${source} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.inc CONTENT "${bytes}0\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
endfunction()
