# Each fuzz_*.c is a libFuzzer target. Without TRACEDB_FUZZ they are only compiled, so that the
# compiler and the linters keep them current.
file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz_*.c)
add_library(fuzz_support STATIC support.c pt_machine.c ../unit/etm_machine.c ../unit/etm_writer.c)
target_link_libraries(fuzz_support PUBLIC indexer query)

foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  if(TRACEDB_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer LINKER:--wrap=open)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE fuzz_support)
endforeach()

target_compile_definitions(fuzz_debug PRIVATE
                           TEST_STORE="${PROJECT_SOURCE_DIR}/tests/stores/format2.tracedb")

if(TRACEDB_FUZZ)
  file(GLOB debug_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/debug/*.c)
  target_sources(fuzz_debug PRIVATE ${debug_sources})
  target_link_options(fuzz_debug PRIVATE LINKER:--wrap=store_open)
  get_target_property(library libtracedb SOURCES)
  target_sources(fuzz_pt PRIVATE ${library})
  target_link_options(fuzz_pt PRIVATE LINKER:--wrap=supervise_job)
  get_target_property(commands tracedb SOURCES)
  target_sources(fuzz_store PRIVATE ${commands})
  target_compile_definitions(fuzz_store PRIVATE main=tracedb_main TRACEDB_INDEXER=1)
  target_link_options(fuzz_store PRIVATE
                      LINKER:--wrap=XXH3_64bits_withSeed,--wrap=XXH32,--wrap=frame_checksum
                      LINKER:--wrap=digest_check)
endif()
