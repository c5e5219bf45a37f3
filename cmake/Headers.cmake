# tare_find_headers(VARIABLE HEADER PACKAGE): the include folder of a header-only library of the build machine.
# A cross build gets a folder that holds this library alone, since /usr/include also has the wrong C library.
function(tare_find_headers variable header package)
  find_path(${variable} ${header} NO_CMAKE_FIND_ROOT_PATH PATHS /usr/include /usr/local/include /opt/homebrew/include)
  if(NOT ${variable})
    message(FATAL_ERROR "${header} was not found. Install it (Debian: ${package}), or set ${variable} to its "
                        "include folder.")
  endif()
  if(CMAKE_CROSSCOMPILING)
    string(REGEX MATCH "^[^/]+" entry ${header})
    set(alone "${PROJECT_BINARY_DIR}/host_headers")
    file(MAKE_DIRECTORY "${alone}")
    file(CREATE_LINK "${${variable}}/${entry}" "${alone}/${entry}" SYMBOLIC)
    set(${variable} "${alone}" PARENT_SCOPE)
  endif()
endfunction()
