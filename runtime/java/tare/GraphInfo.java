package tare;

import java.util.List;

/** What compiling made of a method. */
public final class GraphInfo {
  /** How often an operator or a fusion occurs. */
  public static final class NodeCount {
    /** Such as "linear qb4". */
    public final String name;

    /** Empty for a fusion. */
    public final String engine;

    public final int count;

    NodeCount(Parcel.Reader in) {
      name = in.getString();
      engine = in.getString();
      count = in.getInt();
    }
  }

  public final int nodesRead;

  /** After simplifying and fusing. */
  public final int nodes;

  /** Of a run. Each is one or more nodes on one engine. */
  public final int steps;

  public final int foldedConstants;

  /** How many of the state's buffers a run updates without a copy. */
  public final int statesInPlace;

  /** Of an imported language model, in tokens; otherwise 0. */
  public final int contextLimit;

  /** The kernel set of this CPU, such as "neon_i8mm". */
  public final String nativeKernels;

  public final List<NodeCount> operators;
  public final List<NodeCount> fusions;

  GraphInfo(Parcel.Reader in) {
    nodesRead = in.getInt();
    nodes = in.getInt();
    steps = in.getInt();
    foldedConstants = in.getInt();
    statesInPlace = in.getInt();
    contextLimit = in.getInt();
    nativeKernels = in.getString();
    operators = in.getUnmodifiableList(NodeCount::new);
    fusions = in.getUnmodifiableList(NodeCount::new);
  }
}
