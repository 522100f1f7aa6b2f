package ladle.bridge;

import java.math.BigDecimal;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.Calendar;

/** Copies the values of one column of a result. */
final class ColumnReader {
  /** `ZERO_DATE` in src/connectors/jdbc/values.rs is the same. */
  private static final int ZERO_DATE_NANOS = -1;

  private final int index;
  private final Wire wire;
  private final boolean isPostgresBinary;
  /** The drivers of MySQL and MariaDB give no object for a zero date, but they do give its text. */
  private final boolean hidesZeroDates;
  /** Set once the driver has shown that it lacks the types of java.time. */
  private Calendar calendar;
  private boolean knowsJavaTime;

  ColumnReader(ResultSetMetaData columns, int index, Wire wire) {
    PostgresValues.Format format = PostgresValues.formatOf(columns, index);
    this.index = index;
    this.isPostgresBinary = format == PostgresValues.Format.Binary;
    String driver = columns.getClass().getName();
    this.hidesZeroDates = driver.startsWith("org.mariadb.") || driver.startsWith("com.mysql.");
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
          copyTime(row, reply);
        }
        break;
      case Time:
      case Instant:
        copyTime(row, reply);
        break;
      default:
        reply.addText(row.getString(index));
    }
  }

  private static void addNumber(long number, ResultSet row, Reply reply) throws SQLException {
    if (number == 0 && row.wasNull()) {
      reply.addNull();
    } else {
      reply.addLong(number);
    }
  }

  private void copyTime(ResultSet row, Reply reply) throws SQLException {
    if (calendar == null) {
      try {
        knowsJavaTime |= copyJavaTime(row, reply);
        return;
      } catch (SQLException | AbstractMethodError | UnsupportedOperationException fault) {
        if (knowsJavaTime) {
          throw fault;
        }
        calendar = Times.utcCalendar();
      }
    }
    Instant instant = byCalendar(row);
    if (instant == null) {
      reply.addNull();
    } else {
      reply.addMoment(instant.getEpochSecond(), instant.getNano());
    }
  }

  /** Tells whether there was a value. */
  private boolean copyJavaTime(ResultSet row, Reply reply) throws SQLException {
    Object value = row.getObject(index, Times.classOf(wire));
    if (value == null && hidesZeroDates && row.getString(index) != null) {
      reply.addMoment(0, ZERO_DATE_NANOS);
    } else if (value == null) {
      reply.addNull();
    } else if (wire == Wire.Date) {
      reply.addMoment(((LocalDate) value).toEpochDay() * Times.DAY_SECONDS, 0);
    } else if (wire == Wire.Time) {
      reply.addMoment(((LocalTime) value).toSecondOfDay(), ((LocalTime) value).getNano());
    } else if (wire == Wire.Timestamp && Times.followsSkippedHour((LocalDateTime) value)) {
      // MariaDB's driver moves a time out of that hour, unless it is given a calendar.
      Timestamp again = row.getTimestamp(index, Times.utcCalendar());
      reply.addMoment(Math.floorDiv(again.getTime(), 1000L), again.getNanos());
    } else if (wire == Wire.Timestamp) {
      reply.addMoment(((LocalDateTime) value).toEpochSecond(ZoneOffset.UTC), ((LocalDateTime) value).getNano());
    } else {
      reply.addMoment(((OffsetDateTime) value).toEpochSecond(), ((OffsetDateTime) value).getNano());
    }
    return value != null;
  }

  private Instant byCalendar(ResultSet row) throws SQLException {
    if (wire == Wire.Date || wire == Wire.Time) {
      java.util.Date value = wire == Wire.Date ? row.getDate(index, calendar) : row.getTime(index, calendar);
      return value == null ? null : Instant.ofEpochMilli(value.getTime());
    }
    Timestamp value = wire == Wire.Instant ? row.getTimestamp(index) : row.getTimestamp(index, calendar);
    return value == null ? null : Instant.ofEpochSecond(Math.floorDiv(value.getTime(), 1000L), value.getNanos());
  }
}
