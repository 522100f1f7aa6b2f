package ladle.bridge;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.Calendar;

/** Copies the dates or times of one column of a result. */
final class TimeReader {
  /** `ZERO_DATE` in src/connectors/jdbc/values.rs is the same. */
  private static final int ZERO_DATE_NANOS = -1;

  private final int index;
  private final Wire wire;
  private final Quirks quirks;
  /** Set for a driver that lacks the types of java.time, or gets them wrong. */
  private Calendar calendar;
  private boolean knowsJavaTime;

  TimeReader(int index, Wire wire, Quirks quirks) {
    this.index = index;
    this.wire = wire;
    this.quirks = quirks;
    calendar = quirks.misreadsJavaTime ? Times.gregorianCalendar() : null;
  }

  void copy(ResultSet row, Reply reply) throws SQLException {
    if (wire == Wire.Instant && quirks.isMicrosofts) {
      add(Times.parseWithOffset(row.getString(index)), reply);
      return;
    }
    if (calendar == null) {
      try {
        knowsJavaTime |= copyJavaTime(row, reply);
        return;
      } catch (SQLException | AbstractMethodError | UnsupportedOperationException fault) {
        if (knowsJavaTime) {
          throw fault;
        }
        calendar = Times.gregorianCalendar();
      }
    }
    add(withoutJavaTime(row), reply);
  }

  private static void add(Instant instant, Reply reply) {
    if (instant == null) {
      reply.addNull();
    } else {
      reply.addMoment(instant.getEpochSecond(), instant.getNano());
    }
  }

  /** Tells whether there was a value. */
  private boolean copyJavaTime(ResultSet row, Reply reply) throws SQLException {
    Object value = javaTime(row);
    if (value == null && quirks.hidesZeroDates && row.getString(index) != null) {
      reply.addMoment(0, ZERO_DATE_NANOS);
    } else if (value == null) {
      reply.addNull();
    } else if (wire == Wire.Date) {
      reply.addMoment(((LocalDate) value).toEpochDay() * Times.DAY_SECONDS, 0);
    } else if (wire == Wire.Time) {
      reply.addMoment(((LocalTime) value).toSecondOfDay(), ((LocalTime) value).getNano());
    } else if (wire == Wire.Timestamp && Times.followsSkippedHour((LocalDateTime) value)) {
      // MariaDB's driver moves a time out of that hour, unless it is given a calendar.
      add(instantOf(row.getTimestamp(index, Times.gregorianCalendar())), reply);
    } else if (wire == Wire.Timestamp) {
      reply.addMoment(((LocalDateTime) value).toEpochSecond(ZoneOffset.UTC), ((LocalDateTime) value).getNano());
    } else {
      reply.addMoment(((OffsetDateTime) value).toEpochSecond(), ((OffsetDateTime) value).getNano());
    }
    return value != null;
  }

  private Object javaTime(ResultSet row) throws SQLException {
    try {
      return row.getObject(index, Times.classOf(wire));
    } catch (NullPointerException fault) {
      // IBM's driver, and Microsoft's 8.2.0, convert the value without looking whether it is NULL.
      if (row.getString(index) != null) {
        throw fault;
      }
      return null;
    }
  }

  private Instant withoutJavaTime(ResultSet row) throws SQLException {
    Instant instant = byCalendar(row, calendar);
    if (instant == null || !instant.isBefore(Times.GREGORIAN_CHANGE)) {
      return instant;
    }
    // Some drivers count the days in the calendar that they are given. Others take only its zone, and count in Java's.
    boolean countsInGivenCalendar = !instant.equals(byCalendar(row, Times.javasCalendar()));
    return countsInGivenCalendar ? instant : Times.fromJavasCalendar(instant);
  }

  private Instant byCalendar(ResultSet row, Calendar given) throws SQLException {
    if (wire == Wire.Instant) {
      return instantOf(row.getTimestamp(index));
    }
    if (wire == Wire.Timestamp) {
      return instantOf(row.getTimestamp(index, given));
    }
    if (wire == Wire.Time && quirks.isMicrosofts) {
      return Times.timeOfDay(instantOf(row.getTimestamp(index, given)));
    }
    java.util.Date value = wire == Wire.Date ? row.getDate(index, given) : row.getTime(index, given);
    return value == null ? null : Instant.ofEpochMilli(value.getTime());
  }

  private static Instant instantOf(Timestamp value) {
    return value == null ? null : Instant.ofEpochSecond(Math.floorDiv(value.getTime(), 1000L), value.getNanos());
  }
}
