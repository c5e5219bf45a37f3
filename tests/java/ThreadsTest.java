import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertThrows;

import java.io.IOException;
import java.util.AbstractList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.After;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import tare.ChatMessage;
import tare.GenerateOptions;
import tare.Generation;
import tare.Generation.Ending;
import tare.Model;
import tare.Session;
import tare.TareContext;
import tare.Text;

/** Cancelling, closing and throwing while a call is in progress. */
public class ThreadsTest extends LanguageFixture {
  private final ExecutorService others = Executors.newCachedThreadPool();

  @After
  public void endThreads() {
    others.shutdown();
  }

  /** Runs {@code action} after each new token. */
  private static GenerateOptions atEachToken(Runnable action) {
    GenerateOptions options = upTo(100);
    options.onToken =
        token -> {
          action.run();
          return true;
        };
    return options;
  }

  @Test
  public void anotherThreadCancelsOneGeneration() throws IOException {
    try (Text text = open()) {
      Runnable cancel = () -> CompletableFuture.runAsync(text::cancel, others).join();
      Generation reply = text.generate("It's", atEachToken(cancel));
      assertEquals(List.of(Ending.CANCELLED, 1), List.of(reply.ending, reply.tokens.length));
      text.cancel();
      assertEquals(Ending.MAX_TOKENS, text.generate("It's", upTo(3)).ending);
    }
  }

  @Test
  public void aCancelWhileTheChatIsBeingEncodedIsNotLost() throws IOException {
    try (Text text = open()) {
      List<ChatMessage> cancelling =
          new AbstractList<>() {
            @Override
            public ChatMessage get(int index) {
              text.cancel();
              return ChatMessage.user("Hello");
            }

            @Override
            public int size() {
              return 1;
            }
          };
      Generation reply = text.chat(cancelling, upTo(3));
      assertEquals(List.of(Ending.CANCELLED, 0), List.of(reply.ending, reply.tokens.length));
    }
  }

  @Test
  public void closingCancelsAndAWaitingCloseHoldsUpNoCancel() throws Exception {
    Text text = open();
    Thread closer = new Thread(text::close);
    Runnable closeAndCancel =
        () -> {
          closer.start();
          while (closer.getState() != Thread.State.WAITING) Thread.yield();
          CompletableFuture.runAsync(text::cancel, others).join();
        };
    assertEquals(Ending.CANCELLED, text.generate("It's", atEachToken(closeAndCancel)).ending);
    closer.join();
    text.cancel();
    assertThrows(IllegalStateException.class, () -> text.encode("It's"));
  }

  @Test
  public void callsCancelsAndClosesMayRace() throws Exception {
    for (int round = 0; round < 30; ++round) {
      Text text = open();
      Future<String> outcome =
          others.submit(
              () -> {
                try {
                  while (true) text.generate("It's", upTo(2));
                } catch (IllegalStateException closed) {
                  return closed.getMessage();
                }
              });
      Future<?> cancels = others.submit(() -> IntStream.range(0, 1000).forEach(i -> text.cancel()));
      for (int call = 0; call < round % 5; ++call) text.textStats();
      Future<?> otherClose = others.submit(text::close);
      text.close();
      assertEquals("the Text is closed", outcome.get());
      cancels.get();
      otherClose.get();
    }
  }

  @Test
  public void whatAListenerThrowsEndsTheCallAndReachesTheCaller() throws IOException {
    try (Text text = open()) {
      int[] expected = text.generate("It's", upTo(5)).tokens;
      assertThrows(IllegalStateException.class, () -> text.generate("It's", atEachToken(text::reset)));
      assertThrows(IllegalStateException.class, () -> text.generate("It's", atEachToken(text::close)));
      assertThrows(ArithmeticException.class, () -> text.prefill(expected, (done, total) -> total / done > 0));
      assertThrows(NumberFormatException.class, () -> text.generate("It's", upTo(9), piece -> Long.valueOf("") > 0));
      assertArrayEquals(expected, text.generate("It's", upTo(5)).tokens);
    }
  }

  @Test
  public void whatAListenerThrowsOnOneOfTaresThreadsReachesTheCaller() {
    Thread caller = Thread.currentThread();
    Error thrown = new Error();
    Session.Options options = new Session.Options();
    options.progress =
        (done, total) -> {
          if (Thread.currentThread() != caller) throw thrown;
          LockSupport.parkNanos(100_000); // leaves work for the others
          return true;
        };
    TareContext.Options inMemory = contextOptions();
    inMemory.cache = null;
    try (Model model = new Model("../programs/t5/model.pte")) {
      options.method = model.methods().get(0);
      ThrowingRunnable loadUntilAWorkerReports =
          () -> {
            for (int load = 0; load < 1000; ++load) {
              try (TareContext context = new TareContext(inMemory)) {
                new Session(context, model, options).close();
              }
            }
          };
      assertSame(thrown, assertThrows(Error.class, loadUntilAWorkerReports));
    }
  }
}
