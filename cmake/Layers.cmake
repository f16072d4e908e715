# shunter_layer(FOLDER [LIBRARY...]): one static library from every source file of a folder in src/,
# apart from main.cpp. It can use the layers declared before it.
function(shunter_layer folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(shunter_${folder} STATIC ${sources})
  target_include_directories(shunter_${folder} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
  target_link_libraries(shunter_${folder} PUBLIC shunter_headers ${shunter_top_layer} PRIVATE ${ARGN})
  set(shunter_top_layer shunter_${folder} PARENT_SCOPE)
endfunction()

# shunter_embed(FILE): makes data/FILE a string literal, for #include "data/FILE.inc".
function(shunter_embed name)
  set(source ${PROJECT_SOURCE_DIR}/data/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/data/${name}.inc CONTENT "R\"data(@text@)data\"\n" @ONLY)
endfunction()
