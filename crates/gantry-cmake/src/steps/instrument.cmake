# CMake reads this after each project(). Once the project has made its targets, this adds the
# options for sanitizers and coverage to each. Many projects would overwrite flags that were set earlier.

foreach(gantry_file IN LISTS GANTRY_PROJECT_INCLUDE)
  include("${gantry_file}")
endforeach()

get_property(gantry_is_instrumented GLOBAL PROPERTY gantry_is_instrumented)
if(gantry_is_instrumented)
  return()
endif()
set_property(GLOBAL PROPERTY gantry_is_instrumented TRUE)

cmake_policy(PUSH)
cmake_policy(VERSION 3.19)

include("${CMAKE_CURRENT_LIST_DIR}/sanitize.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/coverage.cmake")

# Gives the options `compile` and `link` to each compiled target in `folder` and below. A target's own come later.
function(gantry_add_options folder)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(type TARGET ${target} PROPERTY TYPE)
    if(type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE|OBJECT)_LIBRARY)$")
      target_compile_options(${target} BEFORE PRIVATE ${compile})
      set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS ${link})
      set_property(GLOBAL PROPERTY gantry_has_code TRUE)
    endif()
    if(allows_undefined AND type MATCHES "^(SHARED|MODULE)_LIBRARY$")
      set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES -Wl,-z,undefs)
    endif()
  endforeach()
  get_property(folders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    gantry_add_options("${inner}")
  endforeach()
endfunction()

function(gantry_instrument)
  if(GANTRY_SANITIZE OR GANTRY_CHECKER)
    gantry_sanitize()
  endif()
  if(GANTRY_COVERAGE)
    gantry_cover()
  endif()
endfunction()

cmake_policy(POP)

# Deferring twice puts this after the calls that the project defers.
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL cmake_language DEFER CALL gantry_instrument)
