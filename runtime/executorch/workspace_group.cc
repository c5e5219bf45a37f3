#include "runtime/executorch/workspace_group.h"

#include "runtime/executorch/shared_mappings.h"
#include "runtime/platform.h"
#include "runtime/upkeep.h"

namespace tare::executorch_host {
namespace {

// A packed model's weights are in whatever buffer the app's data loader gave, which may or may not be file pages.
// The mappings are read while the executable keeps that buffer alive, so that its addresses cannot be another's.
void ReleasePackedWeights(const Executable& executable) {
  if (std::ranges::none_of(executable.audit().entries, &Audit::Entry::in_model)) return;
  const SharedMappings mappings = SharedMappings::OfThisProcess();
  for (const WeightCache::Entry& entry : executable.entries()) {
    if (!entry->mapped && mappings.Contain(entry->data.bytes)) platform::ReleaseFilePages(entry->data.bytes);
  }
}

}  // namespace

Result<std::unique_ptr<Executable>> WorkspaceGroup::Compile(Graph graph, CompileOptions options) {
  MutexLock guard(mutex);
  options.workspace = workspace_;
  guard.Unlock();
  TARE_ASSIGN(std::unique_ptr<Executable> member, tare::Compile(std::move(graph), options));
  guard.Lock();
  const bool was_released_meanwhile = options.workspace != workspace_;
  if (was_released_meanwhile) member->MoveTo(workspace_);
  members_.insert(member.get());
  return member;
}

void WorkspaceGroup::Remove(Executable& member) {
  const MutexLock guard(mutex);
  members_.erase(&member);
}

void WorkspaceGroup::ReleaseMemoryUnlessBusy() {
  if (!mutex.TryLock()) return;
  const MutexLock guard(mutex, std::adopt_lock);
  workspace_ = std::make_shared<Workspace>();
  for (Executable* member : members_) {
    ReleaseMemory(*member, workspace_);
    ReleasePackedWeights(*member);
  }
}

}  // namespace tare::executorch_host
