# Programs that play NCCL's part. Like the plugin, they take none of the build's sanitizers.
function(shunter_tuner_host target)
  add_executable(${target} plugin/host.cpp)
  shunter_without_sanitizers(${target})
  set_target_properties(${target} PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

shunter_tuner_host(tuner-host)

if(NOT SHUNTER_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_library(empty-tuner MODULE plugin/empty_plugin.cpp)
  target_include_directories(empty-tuner PRIVATE ${PROJECT_SOURCE_DIR}/src)

  shunter_tuner_host(tuner-host-tsan)
  shunter_plugin(nccl-tuner-tsan ${CMAKE_CURRENT_BINARY_DIR})
  foreach(target tuner-host-tsan nccl-tuner-tsan)
    target_compile_options(${target} PRIVATE -fsanitize=thread -g1)
    target_compile_definitions(${target} PRIVATE SHUNTER_THREAD_SANITIZER)
    target_link_options(${target} PRIVATE -fsanitize=thread)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # or clang-tidy reads each file again
  endforeach()
endif()
