# libnccl-tuner-shunter.so is loaded into other people's programs in other people's containers. So it takes none of
# the build's sanitizers, links only the C library, and is optimised in every kind of build.

function(shunter_without_sanitizers target)
  get_target_property(options ${target} COMPILE_OPTIONS)
  list(FILTER options EXCLUDE REGEX sanitize)
  set_target_properties(${target} PROPERTIES COMPILE_OPTIONS "${options}" LINK_OPTIONS "")
endfunction()

# shunter_plugin(TARGET FOLDER)
function(shunter_plugin target folder)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(GLOB sources CONFIGURE_DEPENDS ${here}/*.cpp)
  add_library(${target} MODULE ${sources})
  shunter_without_sanitizers(${target})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${here}/exports.map LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_include_directories(${target} PRIVATE ${here}/..)
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -fno-rtti -U_GLIBCXX_ASSERTIONS -U_FORTIFY_SOURCE)
  # nodelete: the table is read once, and the recorder's thread runs on after NCCL has closed the library.
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${here}/exports.map,--gc-sections,--as-needed,-z,nodelete,-z,now)
endfunction()

shunter_plugin(nccl-tuner-shunter ${PROJECT_BINARY_DIR}/lib)
target_link_options(nccl-tuner-shunter PRIVATE -nodefaultlibs LINKER:--no-undefined)
target_link_libraries(nccl-tuner-shunter PRIVATE c gcc)
check_cxx_source_compiles([[
  extern "C" __attribute__((weak)) int create();
  __asm__(".symver create, pthread_create@");
  int main() { return create(); }]] SHUNTER_LINKS_WITHOUT_VERSION)
if(SHUNTER_LINKS_WITHOUT_VERSION)
  target_compile_definitions(nccl-tuner-shunter PRIVATE SHUNTER_ANY_GLIBC)
else()
  message(WARNING "With this linker the tuner plugin needs the glibc that it was built on. Use GNU ld.")
  target_link_libraries(nccl-tuner-shunter PRIVATE Threads::Threads)
endif()
add_dependencies(programs nccl-tuner-shunter)
install(TARGETS nccl-tuner-shunter DESTINATION lib)
