# Each count_*.c is a program that the benchmark compares tracedb with.
file(GLOB peers CONFIGURE_DEPENDS count_*.c)
foreach(source ${peers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE ${SOURCE_WARNINGS})
  target_link_libraries(${name} PRIVATE indexer)
endforeach()
