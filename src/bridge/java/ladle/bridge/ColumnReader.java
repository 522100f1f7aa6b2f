package ladle.bridge;

import java.math.BigDecimal;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;

/** Copies the values of one column of a result. */
final class ColumnReader {
  private final int index;
  private final Wire wire;
  private final Quirks quirks;
  private final boolean isPostgresBinary;
  private final TimeReader times;

  ColumnReader(ResultSetMetaData columns, int index, Wire wire, Quirks quirks) {
    PostgresValues.Format format = PostgresValues.formatOf(columns, index);
    this.index = index;
    this.quirks = quirks;
    this.isPostgresBinary = format == PostgresValues.Format.Binary;
    this.times = new TimeReader(index, wire, quirks);
    if (wire == Wire.Spelled) {
      this.wire = format == PostgresValues.Format.Text ? Wire.Bytes : Wire.Text;
    } else {
      this.wire = wire;
    }
  }

  void copy(ResultSet row, Reply reply) throws SQLException {
    switch (wire) {
      case Boolean:
        addNumber(row.getBoolean(index) ? 1 : 0, row, reply);
        break;
      case Long:
        addNumber(row.getLong(index), row, reply);
        break;
      case Float:
        addNumber(Double.doubleToRawLongBits(row.getFloat(index)), row, reply);
        break;
      case Double:
        addNumber(Double.doubleToRawLongBits(row.getDouble(index)), row, reply);
        break;
      case Decimal:
        BigDecimal decimal = row.getBigDecimal(index);
        reply.addText(decimal == null ? null : decimal.toPlainString());
        break;
      case Bytes:
        reply.addBytes(row.getBytes(index));
        break;
      case Date:
      case Timestamp:
        if (isPostgresBinary) {
          PostgresValues.addMoment(row.getBytes(index), reply);
        } else {
          times.copy(row, reply);
        }
        break;
      case Time:
      case Instant:
        times.copy(row, reply);
        break;
      default:
        reply.addText(text(row));
    }
  }

  private static void addNumber(long number, ResultSet row, Reply reply) throws SQLException {
    if (number == 0 && row.wasNull()) {
      reply.addNull();
    } else {
      reply.addLong(number);
    }
  }

  private String text(ResultSet row) throws SQLException {
    String text = row.getString(index);
    // Oracle's driver answers so for an object. MySQL's does for a zero date that its user wants as NULL.
    if (text == null && !row.wasNull() && !quirks.hidesZeroDates) {
      throw new SQLException("the driver has no text for the value. Convert it in a query, or leave the column out");
    }
    return text;
  }
}
