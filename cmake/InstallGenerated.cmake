# Runs at install time, and has the built program ${shunter} write its manual pages and completion scripts below
# ${man_dir} and ${data_dir}.
cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" OUTPUT_VARIABLE prefix)
cmake_path(ABSOLUTE_PATH man_dir BASE_DIRECTORY "${prefix}/")
cmake_path(ABSOLUTE_PATH data_dir BASE_DIRECTORY "${prefix}/")

execute_process(COMMAND "${shunter}" manual "$ENV{DESTDIR}${man_dir}/man1"
                OUTPUT_VARIABLE pages OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" pages "${pages}")
foreach(page IN LISTS pages)
  cmake_path(GET page FILENAME name)
  list(APPEND generated "${man_dir}/man1/${name}")
endforeach()

set(bash_script "${data_dir}/bash-completion/completions/shunter")
set(zsh_script "${data_dir}/zsh/site-functions/_shunter")
foreach(shell bash zsh)
  execute_process(COMMAND "${shunter}" completion ${shell} OUTPUT_VARIABLE script COMMAND_ERROR_IS_FATAL ANY)
  file(WRITE "$ENV{DESTDIR}${${shell}_script}" "${script}")
  list(APPEND generated "${${shell}_script}")
endforeach()

foreach(path IN LISTS generated)
  file(CHMOD "$ENV{DESTDIR}${path}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
endforeach()
list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${generated})
