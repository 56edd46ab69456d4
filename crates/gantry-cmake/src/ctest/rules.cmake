# Reads the tree's tests for CTest, under the rules that Gantry has set above.
# A rule about one test is a variable that ends in the SHA-1 of the test's name.

# Neither the tests nor the reading below may come here again.
unset(ENV{GANTRY_CTEST_RULES})

set(gantry_starter "${CMAKE_CURRENT_LIST_DIR}/start-test.sh")
set_property(GLOBAL PROPERTY gantry_count 0)

cmake_policy(PUSH)
cmake_policy(VERSION 3.18)

# CTest's own command stays available as `_add_test`.
function(add_test)
  string(SHA1 key "${ARGV0}")
  if(gantry_left_out_${key})
    return()
  endif()

  set(call [[_add_test("${ARGV0}"]])
  # CMake writes this word for a test that the configuration lacks, and CTest looks for it.
  if(gantry_groups AND NOT ARGV1 STREQUAL "NOT_AVAILABLE")
    if(gantry_has_groups_${key})
      string(APPEND call [[ /bin/sh "${gantry_starter}" own]])
    else()
      string(APPEND call [[ /bin/sh "${gantry_starter}" given]])
      gantry_note_name("${ARGV0}" ${key})
    endif()
  endif()
  # A list would lose empty arguments and split those with semicolons, so each is named.
  set(index 1)
  while(index LESS ARGC)
    if(index EQUAL "${gantry_checked_word_${key}}")
      # The program is named as CTest found it, since the checker would look in other places.
      string(APPEND call [[ ${gantry_checker} "--log-file=${gantry_checker_logs}/${key}/%p.log"]])
      string(APPEND call [[ "${gantry_checked_program_${key}}"]])
    else()
      string(APPEND call " \"\${ARGV${index}}\"")
    endif()
    math(EXPR index "${index} + 1")
  endwhile()
  cmake_language(EVAL CODE "${call})")

  # What the project sets comes after these, and wins.
  if(DEFINED gantry_cost_${key})
    set_tests_properties("${ARGV0}" PROPERTIES COST ${gantry_cost_${key}})
  endif()
  if(gantry_hides_jobserver)
    set_tests_properties("${ARGV0}" PROPERTIES ENVIRONMENT MAKEFLAGS=)
  endif()
endfunction()

if(gantry_leaves_out OR gantry_groups OR gantry_checker)
  function(discover_tests)
    message(FATAL_ERROR "the tests of discover_tests() cannot be sharded, left out, given GPUs of "
      "their own or checked by a tool: add them with add_test() or gtest_discover_tests()")
  endfunction()
endif()

# Setting a property reaches every test of that name, and groups add up.
# So each name is noted once, and gets its groups when all the tests are there.
function(gantry_note_name name key)
  get_property(is_noted GLOBAL PROPERTY gantry_noted_${key} SET)
  if(NOT is_noted)
    get_property(count GLOBAL PROPERTY gantry_count)
    set_property(GLOBAL PROPERTY gantry_noted_${key} TRUE)
    set_property(GLOBAL PROPERTY gantry_name_${count} "${name}")
    math(EXPR count "${count} + 1")
    set_property(GLOBAL PROPERTY gantry_count ${count})
  endif()
endfunction()

function(gantry_give_groups)
  get_property(count GLOBAL PROPERTY gantry_count)
  while(count GREATER 0)
    math(EXPR count "${count} - 1")
    get_property(name GLOBAL PROPERTY gantry_name_${count})
    cmake_language(CALL ${gantry_setter} "${name}" PROPERTIES RESOURCE_GROUPS "${gantry_groups}")
  endwhile()

  # The script that starts a test holds these against what the test's own environment has changed.
  set(ENV{GANTRY_STAGE_PATH} "$ENV{PATH}")
  set(ENV{GANTRY_STAGE_MASK} mask)
  if(DEFINED ENV{${gantry_mask}})
    set(ENV{GANTRY_STAGE_MASK} "mask=$ENV{${gantry_mask}}")
  endif()
endfunction()

set(gantry_setter set_tests_properties)
if(gantry_ignores_groups)
  set(gantry_setter _set_tests_properties)
  function(set_tests_properties)
    set(call "")
    set(index 0)
    while(index LESS ARGC)
      if(ARGV${index} STREQUAL "RESOURCE_GROUPS")
        set(ARGV${index} IGNORED_RESOURCE_GROUPS)
      endif()
      string(APPEND call " \"\${ARGV${index}}\"")
      math(EXPR index "${index} + 1")
    endwhile()
    cmake_language(EVAL CODE "_set_tests_properties(${call})")
  endfunction()
endif()

cmake_policy(POP)

include("${CMAKE_CURRENT_LIST_DIR}/../CTestTestfile.cmake" NO_POLICY_SCOPE)
if(gantry_groups)
  gantry_give_groups()
endif()
