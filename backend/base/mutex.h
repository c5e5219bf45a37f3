// A mutex whose use Clang checks (-Wthread-safety).
//
// Mark each field that a mutex protects TARE_GUARDED_BY(mutex_), and each function that expects its caller to hold it
// TARE_REQUIRES(mutex_). A Clang build then fails on an access without the lock. libstdc++'s std::mutex lacks the
// attributes that the analysis needs, which is the only reason for these wrappers.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#if defined(__clang__)
#define TARE_THREAD_ANNOTATION(attribute) __attribute__((attribute))
#else
#define TARE_THREAD_ANNOTATION(attribute)
#endif

#define TARE_GUARDED_BY(mutex) TARE_THREAD_ANNOTATION(guarded_by(mutex))
#define TARE_REQUIRES(...) TARE_THREAD_ANNOTATION(requires_capability(__VA_ARGS__))
#define TARE_ACQUIRE(...) TARE_THREAD_ANNOTATION(acquire_capability(__VA_ARGS__))
#define TARE_TRY_ACQUIRE(...) TARE_THREAD_ANNOTATION(try_acquire_capability(__VA_ARGS__))
#define TARE_RELEASE(...) TARE_THREAD_ANNOTATION(release_capability(__VA_ARGS__))

namespace tare {

class TARE_THREAD_ANNOTATION(capability("mutex")) Mutex {
 public:
  // After success, hand the lock to MutexLock(mutex, std::adopt_lock).
  [[nodiscard]] bool TryLock() TARE_TRY_ACQUIRE(true) { return mutex_.try_lock(); }

  // Tells the analysis what it cannot see, such as in a lambda or behind a virtual call. Checks nothing at run time.
  void AssertHeld() const TARE_THREAD_ANNOTATION(assert_capability(this)) {}

 private:
  friend class MutexLock;

  std::mutex mutex_;
};

// Holds a Mutex until the end of the scope, except between Unlock and Lock.
class TARE_THREAD_ANNOTATION(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) TARE_ACQUIRE(mutex) : lock_(mutex.mutex_) {}
  MutexLock(Mutex& mutex, std::adopt_lock_t adopt) TARE_REQUIRES(mutex) : lock_(mutex.mutex_, adopt) {}
  MutexLock(const MutexLock&) = delete;
  ~MutexLock() TARE_RELEASE() {}

  void Unlock() TARE_RELEASE() { lock_.unlock(); }
  void Lock() TARE_ACQUIRE() { lock_.lock(); }

  // Releases the mutex while it waits. May return early, as any wait on a condition variable may.
  void WaitUntil(std::condition_variable& wake, std::chrono::steady_clock::time_point deadline) {
    wake.wait_until(lock_, deadline);
  }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace tare
