package tare;

import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/** A native object. Closing waits for the calls in progress, and later ones throw. */
public abstract class Handle implements AutoCloseable {
  private final ReadWriteLock lock = new ReentrantReadWriteLock();
  private final LongConsumer closer;
  private long pointer; // guarded by lock: calls share it, and closing takes it alone

  Handle(long pointer, LongConsumer closer) {
    this.pointer = pointer;
    this.closer = closer;
  }

  final <T> T get(LongFunction<T> call) {
    lock.readLock().lock();
    try {
      if (pointer == 0) throw new IllegalStateException("the " + getClass().getSimpleName() + " is closed");
      return call.apply(pointer);
    } finally {
      lock.readLock().unlock();
    }
  }

  final void call(LongConsumer call) {
    get(returningNull(call));
  }

  static LongFunction<Void> returningNull(LongConsumer call) {
    return pointer -> {
      call.accept(pointer);
      return null;
    };
  }

  /** Never waits, not even behind a {@link #close} that is itself waiting for a call. */
  final void callIfOpen(LongConsumer call) {
    if (!lock.readLock().tryLock()) return;
    try {
      if (pointer != 0) call.accept(pointer);
    } finally {
      lock.readLock().unlock();
    }
  }

  /** Told that {@link #close} is about to wait for a call. */
  void beforeWaitingToClose() {}

  @Override
  public void close() {
    if (!lock.writeLock().tryLock()) {
      if (Native.isInCallback()) {
        throw new IllegalStateException("a listener cannot close a " + getClass().getSimpleName() + " that is in use");
      }
      beforeWaitingToClose();
      lock.writeLock().lock();
    }
    try {
      closer.accept(pointer);
      pointer = 0;
    } finally {
      lock.writeLock().unlock();
    }
  }
}
