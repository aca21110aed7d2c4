# What the report shares with the viewer.
set(components ${CMAKE_CURRENT_SOURCE_DIR}/report/components)
set(COMPONENT_STYLE ${components}/components.css CACHE INTERNAL "")
set(scripts dom format colours command_line histogram function_table flame_graph)
list(TRANSFORM scripts REPLACE ".+" "${components}/\\0.js")
set(COMPONENT_SCRIPTS ${scripts} CACHE INTERNAL "")

embed_file(report/page/page.html)
embed_files(report/page/style ${COMPONENT_STYLE} report/page/page.css)
set(scripts data commands summary lanes flame functions)
list(TRANSFORM scripts REPLACE ".+" "report/page/\\0.js")
embed_files(report/page/script ${COMPONENT_SCRIPTS} ${scripts})

find_library(LIBRARY_Zydis Zydis REQUIRED)
# Only Capstone's header is needed to build: disassemble.c loads the library when it meets Arm code.
find_path(CAPSTONE_INCLUDE_DIR capstone/capstone.h REQUIRED)
set(libraries ${LIBRARY_Zydis} m ${CMAKE_DL_LIBS})

file(GLOB_RECURSE answering_sources CONFIGURE_DEPENDS engine/*.c analysis/*.c questions/*.c)
add_library(answering OBJECT ${answering_sources} adapters/rows.c adapters/coroutine.c)
target_include_directories(answering PRIVATE ${SQLITE_INCLUDE_DIRS} ${CODECS_INCLUDE_DIRS})

file(GLOB table_sources CONFIGURE_DEPENDS adapters/sql/*.c)
list(FILTER table_sources EXCLUDE REGEX "/(extension|statements)\\.c$")
file(GLOB_RECURSE writing_sources CONFIGURE_DEPENDS export/*.c report/*.c)
add_library(query STATIC $<TARGET_OBJECTS:answering> ${table_sources} adapters/sql/statements.c
            ${writing_sources})
target_link_libraries(query PUBLIC store ${libraries})

file(GLOB library_sources CONFIGURE_DEPENDS adapters/library/*.c)
add_library(libtracedb SHARED ${library_sources})
target_link_libraries(libtracedb PRIVATE query)
set_target_properties(libtracedb PROPERTIES OUTPUT_NAME tracedb VERSION ${PROJECT_VERSION}
                      SOVERSION 0 PUBLIC_HEADER ${CMAKE_CURRENT_SOURCE_DIR}/tracedb.h)

# The extension must call the SQLite that loads it, so whatever calls SQLite is compiled again.
get_target_property(store_sources store SOURCES)
add_library(extension_store STATIC ${store_sources})
target_compile_definitions(extension_store PUBLIC TRACEDB_EXTENSION)
target_include_directories(extension_store PUBLIC ${SQLITE_INCLUDE_DIRS})
target_link_libraries(extension_store PUBLIC PkgConfig::CODECS)
add_library(tracedb_sqlite MODULE $<TARGET_OBJECTS:answering> ${table_sources}
            adapters/sql/extension.c)
target_link_libraries(tracedb_sqlite PRIVATE extension_store ${libraries})
set_target_properties(tracedb_sqlite PROPERTIES PREFIX "")
# Linters would otherwise check each of these files twice.
set_target_properties(extension_store tracedb_sqlite PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

foreach(target answering query libtracedb tracedb_sqlite)
  target_compile_options(${target} PRIVATE ${SOURCE_WARNINGS})
  target_include_directories(${target} SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIR})
endforeach()

pkg_check_modules(PYTHON QUIET python3>=3.10)
if(PYTHON_FOUND)
  add_subdirectory(python)
else()
  message(STATUS "Python's headers were not found, so the Python package is left out")
endif()
