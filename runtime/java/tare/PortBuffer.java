package tare;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** A caller's buffer for one port in one run: used in place if C can read it, and otherwise through a copy. */
final class PortBuffer {
  private final Elements<?> elements;
  private final Buffer given; // a slice, so that the caller's position never moves
  private final Buffer direct; // `given` itself, or its copy

  /** {@code name} is such as "input 0". */
  PortBuffer(String name, Port port, Buffer buffer) {
    Elements<?> ofPort = Elements.of(port.type);
    elements = buffer instanceof ByteBuffer ? Elements.BYTES : ofPort;
    if (!elements.type.isInstance(buffer)) {
      String other = ofPort == Elements.BYTES ? "" : " or " + ofPort.type.getSimpleName();
      throw new IllegalArgumentException(name + " is " + port.type + ", so it takes a ByteBuffer" + other);
    }
    given = elements.slice(buffer, port.bytes);
    if (bytes() < port.bytes) {
      throw new TareException(
          TareException.Status.BAD_ARGUMENT,
          name + " has " + bytes() + " bytes from its position to its limit, but " + port.type + " "
              + Arrays.toString(port.shape) + " needs " + port.bytes);
    }
    // A big-endian ByteBuffer may hold numbers from putFloat, or the raw bytes of a little-endian file. Either guess
    // would give some programs wrong outputs in silence. A typed buffer can only mean its numbers.
    boolean hasNativeOrder = ofPort == Elements.BYTES || port.bytes == 0 || elements.hasNativeOrder(buffer);
    if (!hasNativeOrder && elements == Elements.BYTES) {
      throw new IllegalArgumentException(
          name + " is " + port.type + ", but its ByteBuffer is " + ((ByteBuffer) buffer).order()
              + ". Call order(ByteOrder.nativeOrder()) before filling it, and again after slice(), duplicate() or"
              + " asReadOnlyBuffer(); or use Port.allocate()");
    }
    direct = given.isDirect() && hasNativeOrder ? given : elements.viewOf(port.scratch());
  }

  void writeTo(Parcel.Writer out) {
    out.putLong(Native.address(direct)).putLong(bytes());
  }

  private long bytes() {
    return (long) given.limit() * elements.bytes;
  }

  void copyIn() {
    if (direct != given) elements.copy(given, direct);
  }

  void copyOut() {
    if (direct != given) elements.copy(direct, given);
  }
}
