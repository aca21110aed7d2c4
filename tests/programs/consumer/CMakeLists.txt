# A project of someone else's that uses an installed libtracedb.
cmake_minimum_required(VERSION 3.20)
project(consumer C)
find_package(tracedb 0.1 REQUIRED)
add_executable(count count.c)
target_link_libraries(count PRIVATE tracedb::tracedb)
