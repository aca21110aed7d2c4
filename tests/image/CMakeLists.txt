add_executable(image_probe probe.c)
set_target_properties(image_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(image_probe PRIVATE indexer)
