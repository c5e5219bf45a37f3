# Static libraries as files: which ones a target links, and how to seal them into one object.

# tare_linked_files(ARCHIVES OTHERS OF item... [EXCEPT target...]): splits all that the items link, however
# deeply, into the paths of static libraries and the rest (shared libraries, the system's, flags).
function(tare_linked_files archives_result others_result)
  cmake_parse_arguments(arg "" "" "OF;EXCEPT" ${ARGN})
  set(archives "")
  set(others "")
  set(seen ${arg_EXCEPT})
  set(queue ${arg_OF})
  while(queue)
    list(POP_FRONT queue item)
    while(item MATCHES "^\\$<(LINK_ONLY|BUILD_INTERFACE):(.*)>$")
      set(item "${CMAKE_MATCH_2}")
    endwhile()
    if(TARGET "${item}")
      get_target_property(aliased ${item} ALIASED_TARGET)
      if(aliased)
        set(item ${aliased})
      endif()
    endif()
    if(item IN_LIST seen OR item MATCHES "^(::@|\\$<INSTALL_INTERFACE:)")
      continue()
    endif()
    list(APPEND seen "${item}")
    if(TARGET "${item}")
      get_target_property(type ${item} TYPE)
      if(type STREQUAL "SHARED_LIBRARY")
        list(APPEND others ${item})
        continue()
      elseif(type MATCHES "^(STATIC|UNKNOWN)_LIBRARY$")
        list(APPEND archives "$<TARGET_FILE:${item}>")
      endif()
      get_property(links TARGET ${item} PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND queue ${links})
    elseif(item MATCHES "^\\$<TARGET_OBJECTS:")
      list(PREPEND archives "${item}")  # as in any link, ahead of a library that has the same functions
    elseif(item MATCHES "\\.a$")
      list(APPEND archives "${item}")
    elseif(item MATCHES "/libm\\.[a-z]+$")
      list(APPEND others m)  # by name, so that an installed package holds no path of this system
    else()
      list(APPEND others "${item}")
    endif()
  endwhile()
  set(${archives_result} "${archives}" PARENT_SCOPE)
  set(${others_result} "${others}" PARENT_SCOPE)
endfunction()

# Xcode makes nothing of a target that has only object files, so on Apple's systems such a target also gets a source.
function(tare_add_placeholder_source target)
  if(APPLE)
    set(source "${CMAKE_CURRENT_BINARY_DIR}/placeholder.cc")
    # With a symbol, or else the archiver warns.
    file(CONFIGURE OUTPUT "${source}" CONTENT "__attribute__((used)) static const char placeholder = 0;\n")
    target_sources(${target} PRIVATE "${source}")
  endif()
endfunction()

# The command that links objects into one. Apple's linker must be told the platform, which the compiler does for it.
function(tare_partial_linker result)
  set(command "${CMAKE_LINKER}" -r)
  if(APPLE)
    set(command "${CMAKE_CXX_COMPILER}" -r -nostdlib)
    if(CMAKE_OSX_ARCHITECTURES)
      list(APPEND command -arch ${CMAKE_OSX_ARCHITECTURES})
    endif()
    # Xcode gives these two in the environment.
    if(CMAKE_OSX_SYSROOT AND NOT XCODE)
      list(APPEND command -isysroot "${CMAKE_OSX_SYSROOT}")
    endif()
    if(CMAKE_OSX_DEPLOYMENT_TARGET AND NOT XCODE)
      list(APPEND command "${CMAKE_CXX_OSX_DEPLOYMENT_TARGET_FLAG}${CMAKE_OSX_DEPLOYMENT_TARGET}")
    endif()
  endif()
  set(${result} "${command}" PARENT_SCOPE)
endfunction()

# tare_sealed_library(NAME OBJECTS target... [LINKS item...] [EXCEPT target...] [EXPORTS symbol...]): a static library
# of one object, which holds the object library and the static libraries it needs. Only `tare_*` and the EXPORTS are
# global in it, so an app may link another XNNPACK, pthreadpool or cpuinfo beside it.
function(tare_sealed_library name)
  cmake_parse_arguments(arg "" "" "OBJECTS;LINKS;EXCEPT;EXPORTS" ${ARGN})
  tare_linked_files(archives others OF ${arg_OBJECTS} ${arg_LINKS} EXCEPT ${arg_EXCEPT})
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}.o")
  list(TRANSFORM arg_OBJECTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  set(script "${PROJECT_SOURCE_DIR}/cmake/Seal.cmake")
  tare_partial_linker(linker)
  add_custom_command(OUTPUT "${object}" VERBATIM COMMENT "Sealing ${name}"
    DEPENDS "${script}" ${arg_OBJECTS} ${objects} ${archives}
    COMMAND "${CMAKE_COMMAND}" "-DOBJECTS=${objects}" "-DARCHIVES=${archives}" "-DEXPORTS=${arg_EXPORTS}"
            "-DOUTPUT=${object}" "-DMACH_O=$<BOOL:${APPLE}>" "-DPARTIAL_LINKER=${linker}" "-DNM=${CMAKE_NM}"
            "-DOBJCOPY=${CMAKE_OBJCOPY}" -P "${script}")
  add_library(${name} STATIC "${object}")
  tare_add_placeholder_source(${name})
  foreach(item ${archives})
    if(item MATCHES "^\\$<TARGET_OBJECTS:(.*)>$")
      add_dependencies(${name} ${CMAKE_MATCH_1})  # Make cannot find the rule for a file of another folder
    endif()
  endforeach()
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX
                        ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  target_link_libraries(${name} INTERFACE ${others})
  # A C++ app chooses its own form of the C++ runtime.
  tare_cxx_runtime(runtime)
  foreach(library ${runtime})
    target_link_libraries(${name} INTERFACE "$<$<LINK_LANGUAGE:C>:${library}>")
  endforeach()
endfunction()

# What a C program must link to use C++ code.
function(tare_cxx_runtime result)
  set(libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER libraries INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
  list(REMOVE_DUPLICATES libraries)
  set(${result} ${libraries} PARENT_SCOPE)
endfunction()
