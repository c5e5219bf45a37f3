#pragma once

#include <memory>
#include <unordered_set>

#include "backend/base/mutex.h"
#include "backend/compiler/compile.h"

namespace tare::executorch_host {

// The executables that share one workspace, and so run one at a time.
//
// A workspace is freed only when its last user lets go. So all members release it together and move to one new
// workspace: had one stayed behind, nothing would be freed, and the next runs would fill two.
class WorkspaceGroup {
 public:
  // Compiles a new member, while the others go on running. Remove it before destroying it.
  Result<std::unique_ptr<Executable>> Compile(Graph graph, CompileOptions options);
  void Remove(Executable& member);

  void ReleaseMemoryUnlessBusy();

  // Hold it to reshape or run a member.
  Mutex mutex;

 private:
  std::shared_ptr<Workspace> workspace_ TARE_GUARDED_BY(mutex) = std::make_shared<Workspace>();
  std::unordered_set<Executable*> members_ TARE_GUARDED_BY(mutex);
};

}  // namespace tare::executorch_host
