pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET GLOBAL libzstd libxxhash)

embed_file(schema.sql)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(store STATIC ${sources})
target_compile_options(store PRIVATE ${SOURCE_WARNINGS})
target_link_libraries(store PUBLIC PkgConfig::SQLITE PkgConfig::CODECS)
