package tare;

/** What a reply must look like. It serves any number of generations by the {@link Text} that compiled it. */
public final class Grammar extends Handle {
  Grammar(long pointer) {
    super(pointer, Native::closeGrammar);
  }
}
