# `cmake --install` and `cpack`. What is installed still works after it is moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS tracedb)
install(TARGETS tracedb_sqlite DESTINATION ${CMAKE_INSTALL_LIBDIR})
set_target_properties(libtracedb PROPERTIES EXPORT_NAME tracedb)
install(TARGETS libtracedb EXPORT tracedb INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(TRACEDB_PYTHON_DIR lib/python3/dist-packages CACHE STRING "Where the Python package goes")
if(TARGET python)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/python/tracedb DESTINATION ${TRACEDB_PYTHON_DIR}
          PATTERN __pycache__ EXCLUDE PATTERN *.so EXCLUDE)
  install(TARGETS python_engine DESTINATION ${TRACEDB_PYTHON_DIR}/tracedb)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tracedb)
install(EXPORT tracedb NAMESPACE tracedb:: FILE tracedbConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(tracedbConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tracedbConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH INCLUDEDIR_FROM_LIBDIR ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tracedb.pc.in tracedb.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tracedb.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

configure_file(cmake/tracedb.1.in generated/tracedb.1.in @ONLY)
add_custom_command(
  OUTPUT tracedb.1
  COMMAND awk -v program=$<TARGET_FILE:tracedb> -v output=tracedb.1
          -f ${PROJECT_SOURCE_DIR}/cmake/manual.awk generated/tracedb.1.in
  DEPENDS tracedb cmake/manual.awk ${PROJECT_BINARY_DIR}/generated/tracedb.1.in
  VERBATIM)
add_custom_target(manual ALL DEPENDS tracedb.1)
install(FILES ${PROJECT_BINARY_DIR}/tracedb.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES cli/completion.bash RENAME tracedb
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
if(TRACEDB_INDEXER) # these are linked statically, so their licences go with the program
  foreach(library opencsd iberty)
    install(FILES /usr/share/doc/lib${library}-dev/copyright TYPE DOC
            RENAME copyright.lib${library} OPTIONAL)
  endforeach()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "the tracedb authors")
set(CPACK_PACKAGE_DESCRIPTION
    "tracedb decodes an Intel PT or Arm CoreSight recording into one SQLite file.
A command-line program, SQL, a C library and Python then answer questions about it.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
file(CONFIGURE OUTPUT generated/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/generated/triggers
    ${PROJECT_SOURCE_DIR}/cmake/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "linux-perf, sqlite3, libdebuginfod1, python3, python3-pandas, python3-distributed")
# Capstone and libmicrohttpd are loaded at run time, where dpkg-shlibdeps cannot see them.
pkg_check_modules(CAPSTONE REQUIRED capstone)
string(REGEX MATCH "^[0-9]+" capstone_major ${CAPSTONE_VERSION})
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libcapstone${capstone_major}, libmicrohttpd12 | libmicrohttpd12t64")
include(CPack)
