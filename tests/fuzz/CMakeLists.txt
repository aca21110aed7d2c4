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

if(TRACEDB_FUZZ)
  target_sources(fuzz_pt PRIVATE ${PROJECT_SOURCE_DIR}/query/adapters/library.c)
  target_link_options(fuzz_pt PRIVATE LINKER:--wrap=supervise_job)
  get_target_property(commands tracedb SOURCES)
  target_sources(fuzz_store PRIVATE ${commands})
  target_compile_definitions(fuzz_store PRIVATE main=tracedb_main TRACEDB_INDEXER=1)
  target_link_options(fuzz_store PRIVATE
                      LINKER:--wrap=XXH3_64bits_withSeed,--wrap=XXH32,--wrap=frame_checksum
                      LINKER:--wrap=digest_check)
endif()
