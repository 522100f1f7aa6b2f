package ladle.bridge;

import java.sql.SQLException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.zone.ZoneOffsetTransition;
import java.time.zone.ZoneRules;
import java.util.Calendar;
import java.util.Date;
import java.util.GregorianCalendar;
import java.util.TimeZone;

/** What reading and binding share about times. */
final class Times {
  static final long DAY_SECONDS = 86_400;
  /** Before it, Java's old types count in the Julian calendar, and SQL goes on in the Gregorian. */
  static final Instant GREGORIAN_CHANGE = Instant.parse("1582-10-15T00:00:00Z");
  private static final ZoneRules ZONE = ZoneId.systemDefault().getRules();

  private Times() {}

  /** Through it, an old driver takes a wall-clock time as it is: no hour is skipped, and no day of 1582. */
  static Calendar gregorianCalendar() {
    GregorianCalendar calendar = javasCalendar();
    calendar.setGregorianChange(new Date(Long.MIN_VALUE));
    return calendar;
  }

  static GregorianCalendar javasCalendar() {
    return new GregorianCalendar(TimeZone.getTimeZone("UTC"));
  }

  /** The instant that has the same year, month and day in the Gregorian calendar as this one has in Java's. */
  static Instant fromJavasCalendar(Instant instant) {
    return withSameFields(instant, javasCalendar(), gregorianCalendar());
  }

  static Instant toJavasCalendar(Instant instant) throws SQLException {
    if (!instant.isBefore(GREGORIAN_CHANGE)) {
      return instant;
    }
    Instant moved = withSameFields(instant, gregorianCalendar(), javasCalendar());
    if (!moved.isBefore(GREGORIAN_CHANGE)) {
      throw new SQLException("this driver has no days from 5 to 14 October 1582. Use one for JDBC 4.2", "22008");
    }
    return moved;
  }

  private static Instant withSameFields(Instant instant, Calendar from, Calendar to) {
    from.setTimeInMillis(instant.toEpochMilli());
    to.clear();
    for (int field : new int[] {Calendar.ERA, Calendar.YEAR, Calendar.MONTH, Calendar.DAY_OF_MONTH}) {
      to.set(field, from.get(field));
    }
    return timeOfDay(instant).plusMillis(to.getTimeInMillis());
  }

  /** The same time on the first day of 1970. Null gives null. */
  static Instant timeOfDay(Instant instant) {
    if (instant == null) {
      return null;
    }
    return Instant.ofEpochSecond(Math.floorMod(instant.getEpochSecond(), DAY_SECONDS), instant.getNano());
  }

  /** Reads `2024-03-01 10:00:00.5 +05:30`. Null gives null. */
  static Instant parseWithOffset(String text) {
    if (text == null) {
      return null;
    }
    String[] parts = text.split(" ");
    return LocalDate.parse(parts[0]).atTime(LocalTime.parse(parts[1])).toInstant(ZoneOffset.of(parts[2]));
  }

  static boolean followsSkippedHour(LocalDateTime time) {
    ZoneOffsetTransition change =
        ZONE.isFixedOffset() || time.getYear() < 0 ? null : ZONE.getTransition(time.minusHours(1));
    return change != null && change.isGap();
  }

  static Class<?> classOf(Wire wire) {
    switch (wire) {
      case Date:
        return LocalDate.class;
      case Time:
        return LocalTime.class;
      case Timestamp:
        return LocalDateTime.class;
      default:
        return OffsetDateTime.class;
    }
  }
}
