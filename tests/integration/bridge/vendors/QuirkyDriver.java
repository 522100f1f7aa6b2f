import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.Date;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.Properties;

/** H2 with one habit of a driver that has no server here. Its URL is `jdbc:quirky:HABIT:` and the rest of H2's. */
public final class QuirkyDriver extends org.h2.Driver {
  private static final int LONGEST_BOUND_STRING = 32_766;

  private String habit;

  @Override
  public Connection connect(String url, Properties properties) throws SQLException {
    String[] parts = url.split(":", 4);
    habit = parts[2];
    return (Connection) wrap(super.connect("jdbc:h2:" + parts[3], properties), Connection.class);
  }

  private Object wrap(Object real, Class<?> type) {
    boolean isOfJdbc = type.isInterface() && type.getName().startsWith("java.sql.");
    if (real == null || !isOfJdbc || type == java.sql.Savepoint.class) {
      return real;
    }
    return Proxy.newProxyInstance(
        getClass().getClassLoader(), new Class<?>[] {type}, (proxy, method, values) -> answer(real, method, values));
  }

  private Object plain(Object real, Method method, Object... values) throws Throwable {
    try {
      return wrap(method.invoke(real, values), method.getReturnType());
    } catch (InvocationTargetException thrown) {
      throw thrown.getCause();
    }
  }

  private Object answer(Object real, Method method, Object[] values) throws Throwable {
    switch (habit + " " + method.getName()) {
      case "titles getColumnLabel":
        return "Title of " + plain(real, method, values);
      case "objects getString":
        return "POINT (1 2)".equals(plain(real, method, values)) ? null : plain(real, method, values);
      case "cuts setString":
        return plain(real, method, values[0], ((String) values[1]).replaceFirst("(?s)^(.{3}).*", "$1"));
      case "warns getWarnings":
        return new SQLWarning("a character was replaced by a substitute", "01517");
      case "uncounted executeBatch":
        return Arrays.stream((int[]) plain(real, method)).map(count -> Statement.SUCCESS_NO_INFO).toArray();
      case "longs setString":
        if (((String) values[1]).length() > LONGEST_BOUND_STRING && real.toString().contains("MERGE")) {
          throw new SQLException("ORA-01461", "72000", 1461);
        }
        return plain(real, method, values);
      default:
        return habit.equals("julian") ? inJavasCalendar(real, method, values) : plain(real, method, values);
    }
  }

  /** Lacks java.time, and ignores the calendar that it is given. It is right only in UTC. */
  private Object inJavasCalendar(Object real, Method method, Object[] values) throws Throwable {
    switch (method.getName()) {
      case "getObject":
      case "setObject":
        throw new SQLFeatureNotSupportedException();
      case "getDate":
        return Date.valueOf(((ResultSet) real).getObject((int) values[0], LocalDate.class));
      case "setDate":
        ((PreparedStatement) real).setObject((int) values[0], ((Date) values[1]).toLocalDate());
        return null;
      default:
        return plain(real, method, values);
    }
  }
}
