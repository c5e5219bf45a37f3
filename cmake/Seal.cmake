# Run by tare_sealed_library: links OBJECTS and what they need of ARCHIVES into OUTPUT, and makes every symbol
# but `tare_*` and EXPORTS local.

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

list(APPEND EXPORTS "tare_*")

if(MACH_O)
  list(TRANSFORM EXPORTS PREPEND "-Wl,-exported_symbol,_")
  run(${PARTIAL_LINKER} ${EXPORTS} -o "${OUTPUT}" ${OBJECTS} ${ARCHIVES})
  return()
endif()

set(whole "${OUTPUT}.whole")
run(${PARTIAL_LINKER} -o "${whole}" ${OBJECTS} --start-group ${ARCHIVES} --end-group)

# GCC gives some statics a binding of its own, which objcopy can make local only by way of weak.
execute_process(COMMAND "${NM}" --portability --defined-only "${whole}" OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n ]+ u " unique "${symbols}")
if(unique)
  list(TRANSFORM unique REPLACE "(.*) u " "--weaken-symbol=\\1")
  run("${OBJCOPY}" ${unique} "${whole}")
endif()

# Groups go too: a linker that kept the app's copy of an inline function would drop ours, which is now called by
# a local name.
list(TRANSFORM EXPORTS PREPEND --keep-global-symbol=)
run("${OBJCOPY}" --wildcard ${EXPORTS} --remove-section=.group "${whole}" "${OUTPUT}")
file(REMOVE "${whole}")
