file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
if(NOT TRACEDB_INDEXER)
  list(FILTER sources EXCLUDE REGEX "/cli/commands/index\\.c$")
endif()

pkg_check_modules(JSON REQUIRED IMPORTED_TARGET GLOBAL json-c)
embed_file(view/page/page.html)
set(scripts ask state trace places actions search
            timeline/chart timeline/painter timeline/marks timeline/lane timeline/rulers
            timeline/gestures timeline/timeline
            panes/parts panes/changes panes/flame panes/functions panes/function panes/notes
            panes/position panes/explain panes/sql panes/panes header main)
list(TRANSFORM scripts REPLACE ".+" "view/page/\\0.js")
embed_files(view/page/script ${COMPONENT_SCRIPTS} ${scripts})
embed_files(view/page/style ${COMPONENT_STYLE} view/page/page.css)
# Only its header is needed to build: the viewer loads the library when it starts.
find_path(MICROHTTPD_INCLUDE_DIR microhttpd.h REQUIRED)

add_executable(tracedb ${sources})
target_include_directories(tracedb SYSTEM PRIVATE ${MICROHTTPD_INCLUDE_DIR})
target_compile_options(tracedb PRIVATE ${SOURCE_WARNINGS})
target_compile_definitions(tracedb PRIVATE TRACEDB_INDEXER=$<BOOL:${TRACEDB_INDEXER}>)
target_link_libraries(tracedb PRIVATE query PkgConfig::JSON $<TARGET_NAME_IF_EXISTS:indexer>)
