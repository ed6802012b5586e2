# A room is a folder of src/. It sees only its own headers and those of the rooms that it names,
# because its include path is a folder that holds nothing but a link to it.
function(add_room name)
  cmake_parse_arguments(ROOM "" "" "USES;LINKS" ${ARGN})
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  set(view ${PROJECT_BINARY_DIR}/rooms/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${folder} ${view}/${name} SYMBOLIC)

  file(GLOB sources ${folder}/*.cc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder})
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PUBLIC ${ROOM_USES} PRIVATE ${ROOM_LINKS})

  target_sources(ingot PRIVATE $<TARGET_OBJECTS:${name}>)
  target_link_libraries(ingot PRIVATE ${ROOM_LINKS})
  target_include_directories(all_rooms INTERFACE ${view})
  set_property(DIRECTORY APPEND PROPERTY ROOMS ${name})
endfunction()
