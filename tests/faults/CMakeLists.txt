pkg_check_modules(SHIM REQUIRED IMPORTED_TARGET sqlite3)
add_library(disk_shim MODULE disk_shim.c)
target_compile_options(disk_shim PRIVATE ${SOURCE_WARNINGS})
target_link_libraries(disk_shim PRIVATE PkgConfig::SHIM)
set_target_properties(disk_shim PROPERTIES C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(crashing_index crashing_index.c)
target_compile_options(crashing_index PRIVATE ${SOURCE_WARNINGS})
target_link_libraries(crashing_index PRIVATE indexer)
target_link_options(crashing_index PRIVATE
                    LINKER:--wrap=pt_blk_alloc_decoder,--wrap=ocsd_dt_set_gen_elem_outfn)
set_target_properties(crashing_index PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

get_target_property(library_sources libtracedb SOURCES)
add_executable(scarce_memory scarce_memory.c ${library_sources})
target_link_libraries(scarce_memory PRIVATE query)
foreach(name malloc calloc realloc aligned_alloc strdup vasprintf free mmap munmap ZSTD_createDCtx
             ZSTD_freeDCtx)
  target_link_options(scarce_memory PRIVATE LINKER:--wrap=${name})
endforeach()
set_target_properties(scarce_memory PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
