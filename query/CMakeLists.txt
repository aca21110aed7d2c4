file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(query STATIC ${sources})
target_compile_options(query PRIVATE ${SOURCE_WARNINGS})
target_link_libraries(query PUBLIC store m)
