package tare;

import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/** A native object. Closing waits for the calls in progress, and later ones throw. */
abstract class Handle implements AutoCloseable {
  private final ReadWriteLock lock = new ReentrantReadWriteLock();
  private final LongConsumer closer;
  private long pointer;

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
    get(
        handle -> {
          call.accept(handle);
          return null;
        });
  }

  @Override
  public void close() {
    lock.writeLock().lock();
    try {
      closer.accept(pointer);
      pointer = 0;
    } finally {
      lock.writeLock().unlock();
    }
  }
}
