package ladle.bridge;

import java.sql.BatchUpdateException;
import java.sql.SQLException;
import java.util.StringJoiner;

/** A fault that the bridge has words or a place for. Any other is told in the words of whoever raised it. */
final class Refusal extends RuntimeException {
  private static final long serialVersionUID = 1;
  private static final int MAX_CAUSES = 4;
  /** In the place of an SQLSTATE: the request cannot work as it was given. */
  private static final String INVALID = "invalid";
  /** In the place of an SQLSTATE: the class path lacks a class or a method, so a client is missing or too old. */
  private static final String LINKAGE = "linkage";

  private final Integer row;
  private final Integer column;

  /** The message names the cause and the way out. */
  Refusal(String message) {
    super(message);
    row = null;
    column = null;
  }

  /** Both count from 0 within a batch, and may be null. */
  Refusal(Exception cause, Integer row, Integer column) {
    super(null, cause);
    this.row = row;
    this.column = column;
  }

  /** Answers with the state, the vendor's code, the row, the column and the message. */
  static void describe(Throwable thrown, Reply reply) {
    Refusal own = thrown instanceof Refusal ? (Refusal) thrown : null;
    Throwable fault = own != null && own.getCause() != null ? own.getCause() : thrown;
    if (fault instanceof BatchUpdateException && ((SQLException) fault).getNextException() != null) {
      fault = ((SQLException) fault).getNextException();
    }
    reply.begin(Reply.REFUSED);
    if (fault instanceof SQLException) {
      reply.add(((SQLException) fault).getSQLState(), ((SQLException) fault).getErrorCode());
    } else if (isLinkage(fault)) {
      reply.add(LINKAGE, 0);
    } else {
      reply.add(fault == own ? INVALID : null, 0);
    }
    reply.add(own == null ? null : own.row, own == null ? null : own.column, message(fault));
  }

  private static boolean isLinkage(Throwable fault) {
    Throwable cause = fault;
    for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++) {
      if (cause instanceof NoClassDefFoundError || cause instanceof NoSuchMethodError) {
        return true;
      }
      cause = cause.getCause();
    }
    return false;
  }

  private static String message(Throwable fault) {
    if (fault instanceof OutOfMemoryError) {
      return "Java has run out of memory. Lower the fetch size, or set LADLE_JAVA_OPTS=-Xmx4g";
    }
    StringJoiner text = new StringJoiner(": ");
    Throwable cause = fault;
    for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++) {
      boolean isPlain = (cause instanceof SQLException || cause instanceof Refusal) && cause.getMessage() != null;
      if (cause.getMessage() == null || !text.toString().contains(cause.getMessage())) {
        // Remote faults bring their stack trace along as text.
        text.add((isPlain ? cause.getMessage() : cause.toString()).split("\n\tat ", 2)[0]);
      }
      cause = cause.getCause();
    }
    return text.toString();
  }
}
