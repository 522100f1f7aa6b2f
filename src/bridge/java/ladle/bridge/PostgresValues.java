package ladle.bridge;

import java.nio.ByteBuffer;
import java.sql.ResultSetMetaData;

/** PostgreSQL's own driver gives a value's bytes as it has received them, which spares making an object of each. */
final class PostgresValues {
  /** Text is always UTF-8. */
  enum Format { Text, Binary, OfAnotherDriver }

  /** From 1970 to 2000, where PostgreSQL's count begins. */
  private static final long EPOCH_SECONDS = 946_684_800;
  private static final long SECOND_MICROS = 1_000_000;

  private PostgresValues() {}

  static Format formatOf(ResultSetMetaData columns, int index) {
    if (!columns.getClass().getName().startsWith("org.postgresql.")) {
      return Format.OfAnotherDriver;
    }
    try {
      Object code = columns.getClass().getMethod("getFormat", int.class).invoke(columns, index);
      return code.equals(0) ? Format.Text : Format.Binary;
    } catch (ReflectiveOperationException unknown) {
      return Format.OfAnotherDriver;
    }
  }

  /** A date or a timestamp in binary. The least and the greatest number are the infinities. */
  static void addMoment(byte[] value, Reply reply) {
    if (value == null) {
      reply.addNull();
    } else if (value.length == Integer.BYTES) {
      int days = ByteBuffer.wrap(value).getInt();
      boolean isEndless = days == Integer.MIN_VALUE || days == Integer.MAX_VALUE;
      reply.addMoment(isEndless ? endless(days) : EPOCH_SECONDS + days * Times.DAY_SECONDS, 0);
    } else {
      long micros = ByteBuffer.wrap(value).getLong();
      boolean isEndless = micros == Long.MIN_VALUE || micros == Long.MAX_VALUE;
      long seconds = isEndless ? endless(micros) : EPOCH_SECONDS + Math.floorDiv(micros, SECOND_MICROS);
      reply.addMoment(seconds, (int) Math.floorMod(micros, SECOND_MICROS) * 1000);
    }
  }

  private static long endless(long sign) {
    return sign < 0 ? Long.MIN_VALUE : Long.MAX_VALUE;
  }
}
