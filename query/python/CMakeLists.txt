# The package, in python/tracedb of the build folder. It holds the engine, so it works wherever it
# is copied, and it keeps to the stable ABI, so it works with every later Python.
set(package ${PROJECT_BINARY_DIR}/python/tracedb)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(python_engine MODULE ${sources} ../adapters/library/answer.c
            ../adapters/library/store.c)
target_compile_definitions(python_engine PRIVATE Py_LIMITED_API=0x030a0000 PY_SSIZE_T_CLEAN)
target_compile_options(python_engine PRIVATE ${SOURCE_WARNINGS})
target_include_directories(python_engine SYSTEM PRIVATE ${PYTHON_INCLUDE_DIRS})
target_link_libraries(python_engine PRIVATE query)
file(CONFIGURE OUTPUT exports CONTENT "{ global: PyInit__engine; local: *; };\n")
target_link_options(python_engine PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports")
set_target_properties(python_engine PROPERTIES PREFIX "" OUTPUT_NAME _engine SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tracedb tracedb/*.py*)
foreach(file ${files} py.typed)
  add_custom_command(
    OUTPUT ${package}/${file}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/tracedb/${file} ${package}
    DEPENDS tracedb/${file}
    VERBATIM)
  list(APPEND outputs ${package}/${file})
endforeach()

# A sanitized module loads only into an interpreter that was started for it.
if(EXISTS ${PYTHON_PREFIX}/bin/python3 AND NOT TRACEDB_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT ${package}/_questions.pyi
    COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
            ${PYTHON_PREFIX}/bin/python3 -B ${PROJECT_SOURCE_DIR}/cmake/python_stub.py
            ${package}/_questions.pyi
    DEPENDS python_engine ${PROJECT_SOURCE_DIR}/cmake/python_stub.py ${outputs}
    VERBATIM)
  list(APPEND outputs ${package}/_questions.pyi)
endif()
add_custom_target(python ALL DEPENDS python_engine ${outputs})
