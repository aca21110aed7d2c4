# Each unit/test_*.c is a CMocka program, linked with the other files of unit/.
# Each e2e/test_*.py is a unittest module that drives the built program.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_compile_options(-Wno-missing-field-initializers)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB unit_support CONFIGURE_DEPENDS unit/*.c)
list(FILTER unit_support EXCLUDE REGEX "/test_[^/]*$")
add_library(unit_support STATIC ${unit_support})
target_link_libraries(unit_support PUBLIC indexer $<TARGET_NAME_IF_EXISTS:query> PkgConfig::CMOCKA)

foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE unit_support)
  add_test(NAME unit.${name} COMMAND ${name})
endforeach()

file(GLOB e2e_tests CONFIGURE_DEPENDS e2e/test_*.py)
foreach(source ${e2e_tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME e2e.${name} COMMAND Python3::Interpreter -B run_module.py ${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
  set_tests_properties(e2e.${name} PROPERTIES ENVIRONMENT
                       "TRACEDB_BUILD=${PROJECT_BINARY_DIR};TRACEDB_SANITIZE=${TRACEDB_SANITIZE}")
endforeach()
# The longest start first, so that no core idles at the end.
set_tests_properties(e2e.test_workloads e2e.test_stacks e2e.test_view_page e2e.test_install
                     e2e.test_overnight_faults PROPERTIES COST 200 LABELS long)
set_tests_properties(e2e.test_symbols e2e.test_slices e2e.test_library e2e.test_engine
                     PROPERTIES COST 100)
# Wide sweeps over code that other modules also run, or mostly a browser's or the recorder's work.
# CI has no time for them under the sanitizers.
foreach(name view_page recorder stacks slices engine overnight_faults etm_packets queries tree
             views_in_pieces runtimes)
  set_property(TEST e2e.test_${name} APPEND PROPERTY LABELS sweep)
endforeach()
add_subdirectory(ptrec)
add_subdirectory(image)
add_subdirectory(bench)
add_subdirectory(fuzz)
add_subdirectory(faults)
