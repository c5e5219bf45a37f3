package tare;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * How a reply is drawn. Zero and null mean the default. Sampling is as in transformers, and in its order: the penalty,
 * the temperature, top-k, top-p and min-p.
 */
public class GenerateOptions {
  /** By default, until a stop token or the context's limit. */
  public int maxTokens;

  /** By default the likeliest token is always taken. */
  public double temperature;

  public long seed;

  /** In place of {@link #seed}. */
  public boolean randomSeed;

  /** Keeps the likeliest k tokens. */
  public int topK;

  /** Keeps the fewest likeliest that hold this probability. */
  public double topP;

  /** Keeps those that are at least this share as likely as the likeliest. */
  public double minP;

  /** Over 1, makes a token that has come before less likely. */
  public double repeatPenalty;

  /** How many tokens back the penalty looks. By default to the start of the prompt. */
  public int repeatWindow;

  public List<String> stopStrings = new ArrayList<>();
  public Grammar grammar;
  public TokenListener onToken;

  /** Gives {@link #onToken} each token's log-probability. */
  public boolean logProbabilities;

  /** How many of the likeliest tokens it gets too. Implies {@link #logProbabilities}. */
  public int topLogProbabilities;

  /** Told how many of the prompt's tokens that must be run are done. */
  public Progress onPromptProgress;

  final Parcel.Writer writeTo(Parcel.Writer out) {
    return out.putSize("maxTokens", maxTokens)
        .putDouble(temperature)
        .putLong(seed)
        .putBoolean(randomSeed)
        .putSize("topK", topK)
        .putDouble(topP)
        .putDouble(minP)
        .putDouble(repeatPenalty)
        .putSize("repeatWindow", repeatWindow)
        .putList(stopStrings == null ? Collections.<String>emptyList() : stopStrings, (stop, to) -> to.putText(stop))
        .putBoolean(logProbabilities)
        .putSize("topLogProbabilities", topLogProbabilities);
  }
}
