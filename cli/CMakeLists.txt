file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
if(NOT TRACEDB_INDEXER)
  list(FILTER sources EXCLUDE REGEX "/cli/commands/index\\.c$")
endif()

add_executable(tracedb ${sources})
target_compile_options(tracedb PRIVATE ${SOURCE_WARNINGS})
target_compile_definitions(tracedb PRIVATE TRACEDB_INDEXER=$<BOOL:${TRACEDB_INDEXER}>)
target_link_libraries(tracedb PRIVATE query $<TARGET_NAME_IF_EXISTS:indexer>)
