package ladle.bridge;

import java.math.BigDecimal;
import java.sql.Date;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Time;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.Calendar;

/** Hands the values of one column of a batch to a statement. */
final class ColumnBinder {
  private static final long SECOND_MICROS = 1_000_000;

  private final int column;
  private final Wire wire;
  private final int sqlType;
  /** Set for a driver that lacks the types of java.time. */
  private Calendar calendar;

  ColumnBinder(int column, Wire wire, int sqlType, boolean mayKnowJavaTime) {
    this.column = column;
    this.wire = wire;
    this.sqlType = wire == Wire.Untyped ? Types.OTHER : sqlType;
    calendar = mayKnowJavaTime ? null : Times.javasCalendar();
  }

  void bind(Batch batch, int row, PreparedStatement statement, int parameter) {
    try {
      if (batch.isNull(row, column)) {
        statement.setNull(parameter, sqlType);
      } else {
        bindValue(batch, row, statement, parameter);
      }
    } catch (SQLException fault) {
      throw new Refusal(fault, row, column);
    } catch (NumberFormatException fault) {
      throw new Refusal(new SQLException("a JDBC driver takes no " + batch.text(row, column), "22003"), row, column);
    }
  }

  private void bindValue(Batch batch, int row, PreparedStatement statement, int parameter) throws SQLException {
    switch (wire) {
      case Boolean:
        statement.setBoolean(parameter, batch.number(row, column) != 0);
        break;
      case Long:
        statement.setLong(parameter, batch.number(row, column));
        break;
      case Float:
        statement.setFloat(parameter, (float) Double.longBitsToDouble(batch.number(row, column)));
        break;
      case Double:
        statement.setDouble(parameter, Double.longBitsToDouble(batch.number(row, column)));
        break;
      case Decimal:
        statement.setBigDecimal(parameter, new BigDecimal(batch.text(row, column)));
        break;
      case Text:
        statement.setString(parameter, batch.text(row, column));
        break;
      case National:
        statement.setNString(parameter, batch.text(row, column));
        break;
      case Untyped:
        statement.setObject(parameter, batch.text(row, column), Types.OTHER);
        break;
      case Bytes:
        statement.setBytes(parameter, batch.bytes(row, column));
        break;
      default:
        long micros = batch.number(row, column);
        long nanos = Math.floorMod(micros, SECOND_MICROS) * 1000;
        bindTime(Instant.ofEpochSecond(Math.floorDiv(micros, SECOND_MICROS), nanos), statement, parameter);
    }
  }

  private void bindTime(Instant instant, PreparedStatement statement, int parameter) throws SQLException {
    if (calendar == null) {
      try {
        statement.setObject(parameter, javaTime(instant.atOffset(ZoneOffset.UTC)));
        return;
      } catch (SQLException unknownType) {
        calendar = Times.javasCalendar();
      }
    }
    Instant inJavasCalendar = Times.toJavasCalendar(instant);
    if (wire == Wire.Date) {
      statement.setDate(parameter, new Date(inJavasCalendar.toEpochMilli()), calendar);
    } else if (wire == Wire.Time) {
      statement.setTime(parameter, new Time(inJavasCalendar.toEpochMilli()), calendar);
    } else {
      statement.setTimestamp(parameter, Timestamp.from(inJavasCalendar), calendar);
    }
  }

  private Object javaTime(OffsetDateTime time) {
    switch (wire) {
      case Date:
        return time.toLocalDate();
      case Time:
        return time.toLocalTime();
      case Timestamp:
        return time.toLocalDateTime();
      default:
        return time;
    }
  }
}
