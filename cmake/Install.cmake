# What is installed beside the wrapper and the plugin. Nothing in the tree names its prefix, so it can be moved.
install(TARGETS shunter)
set_target_properties(shunter PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON) # libraries from conda or from modules
install(PROGRAMS tools/shunter-export-flags TYPE BIN)
install(DIRECTORY schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/shunter)
install(FILES ARCHITECTURE.md LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

install(CODE "set(shunter [[$<TARGET_FILE:shunter>]])
              set(man_dir [[${CMAKE_INSTALL_MANDIR}]])
              set(data_dir [[${CMAKE_INSTALL_DATADIR}]])
              include([[${CMAKE_CURRENT_LIST_DIR}/InstallGenerated.cmake]])")

set(module_dir ${CMAKE_INSTALL_DATADIR}/modulefiles/shunter)
file(RELATIVE_PATH module_to_prefix ${CMAKE_INSTALL_FULL_DATADIR}/modulefiles/shunter ${CMAKE_INSTALL_PREFIX})
configure_file(packaging/modulefile.in generated/modulefile @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/generated/modulefile DESTINATION ${module_dir} RENAME ${PROJECT_VERSION})

# The wrapper and the plugin for other nodes, if `make build-ARCH` has put them here.
foreach(arch aarch64 x86_64)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/libexec/shunter/${arch} DESTINATION libexec/shunter
          USE_SOURCE_PERMISSIONS OPTIONAL)
endforeach()
