# ptrec compiles its plugin itself, without sanitizers. This gives it warnings and the linter.
file(GLOB plugin_sources CONFIGURE_DEPENDS plugin/*.c)
add_library(ptrec_plugin OBJECT ${plugin_sources})
target_compile_options(ptrec_plugin PRIVATE ${SOURCE_WARNINGS})
