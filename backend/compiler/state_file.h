#pragma once

// An executable's state as a file, which docs/chat.md describes. Like the weight cache it only saves time, so it is not
// synced: its checksum finds what a power loss has damaged.

#include <string>
#include <vector>

#include "backend/base/file_system.h"
#include "backend/compiler/executable.h"

namespace tare {

// The file appears whole or not at all, and replaces only another state file. `note` is the caller's.
Status SaveStateFile(const Executable& executable, Bytes note, const std::string& path,
                     FileSystem& file_system = HostFileSystem());

// A file that is damaged, or of another model or engine, is kBadModel. After a failure the state is as it was, or
// reset. `note` is filled if it is intact, even then.
Status RestoreStateFile(Executable& executable, const std::string& path, std::vector<std::byte>& note,
                        FileSystem& file_system = HostFileSystem());

}  // namespace tare
