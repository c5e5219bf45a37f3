# Run at build time: writes OUTPUT, a source file that names the XNNPACK in FILES by their contents.
# XNNPACK's own build identifier covers its microkernels but not its packers, so cache keys use this one.

set(id "")
foreach(file IN LISTS FILES)
  file(SHA256 "${file}" digest)
  string(SHA256 id "${id}${digest}")
endforeach()
file(WRITE "${OUTPUT}" "namespace tare::xnnpack {\nconst char* BuildId() { return \"${id}\"; }\n}\n")
