# Each fuzz_*.c is a libFuzzer target. Without TRACEDB_FUZZ they are only compiled, so that the
# compiler and the linters keep them current.
add_compile_definitions(SAMPLES="${PROJECT_BINARY_DIR}/seeds/samples")
file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz_*.c)
file(GLOB fuzz_support CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM fuzz_support ${fuzz_targets})
add_library(fuzz_support STATIC ${fuzz_support} ../unit/etm_machine.c ../unit/etm_writer.c)
target_link_libraries(fuzz_support PUBLIC indexer query)

foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  if(TRACEDB_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer
                        LINKER:--wrap=open,--wrap=aligned_alloc,--wrap=malloc,--wrap=free
                        LINKER:--wrap=arena_alloc,--wrap=sqlite3_prepare_v2,--wrap=sqlite3_finalize
                        LINKER:--wrap=heap_prepare)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE fuzz_support)
endforeach()

if(TRACEDB_FUZZ)
  get_target_property(commands tracedb SOURCES)
  add_library(fuzz_cli STATIC ${commands})
  target_compile_definitions(fuzz_cli PRIVATE main=tracedb_main TRACEDB_INDEXER=1)
  target_link_libraries(fuzz_cli PUBLIC indexer query PkgConfig::JSON)
  target_link_libraries(fuzz_support PUBLIC fuzz_cli)
  target_compile_options(fuzz_support PRIVATE -fno-sanitize=all -O2)
  target_compile_definitions(indexer PUBLIC ADDRESS_CACHE_BITS=6)
  file(GLOB_RECURSE readers_of_numbers ${PROJECT_SOURCE_DIR}/indexer/input/*.c)
  set_source_files_properties(${readers_of_numbers} TARGET_DIRECTORY indexer
                              PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=trace-cmp)
  foreach(name fuzz_debug fuzz_pages fuzz_store fuzz_view)
    target_link_options(${name} PRIVATE
                        LINKER:--wrap=XXH3_64bits_withSeed,--wrap=XXH32,--wrap=frame_checksum
                        LINKER:--wrap=digest_check,--wrap=progress_advance,--wrap=store_open)
  endforeach()
endif()
