package ladle.bridge;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.Map;

/**
 * The child of a Ladle run. Its standard input is a socket that carries frames both ways, so that nothing a
 * driver prints can garble them. docs/architecture.md describes the frames.
 */
public final class Main {
  private static final String PROTOCOL = "3";
  private static final long PATIENCE_MILLIS = 3000;

  private Main() {}

  public static void main(String[] arguments) {
    if (arguments.length != 1 || !arguments[0].equals(PROTOCOL)) {
      System.err.println("This jar is started by the ladle program of the same release.");
      System.exit(2);
    }
    Map<Integer, Channel> channels = new HashMap<>();
    try {
      serve(channels);
    } catch (IOException parentHasEnded) {
      end(channels, 0);
    } catch (RuntimeException | Error fault) {
      fault.printStackTrace();
      end(channels, 1);
    }
  }

  private static void serve(Map<Integer, Channel> channels) throws IOException {
    DataInputStream input = new DataInputStream(new BufferedInputStream(new FileInputStream(FileDescriptor.in)));
    OutputStream output = new FileOutputStream(FileDescriptor.in);
    while (true) {
      int id = Integer.reverseBytes(input.readInt());
      byte[] payload = new byte[Integer.reverseBytes(input.readInt())];
      input.readFully(payload);
      channels.values().removeIf(Channel::hasEnded);
      Channel channel = channels.computeIfAbsent(id, key -> new Channel(key, output));
      if (payload.length == 0) {
        channel.close();
      } else {
        channel.submit(new Request(payload));
      }
    }
  }

  /** Rolls back what it can, but neither a driver nor a shutdown hook may keep this process alive. */
  private static void end(Map<Integer, Channel> channels, int status) {
    Channel.inBackground(() -> {
      channels.values().forEach(Channel::close);
      channels.values().forEach(Channel::awaitEnd);
      System.exit(status);
    });
    try {
      Thread.sleep(PATIENCE_MILLIS);
    } catch (InterruptedException early) {
      Thread.currentThread().interrupt();
    }
    Runtime.getRuntime().halt(status);
  }
}
