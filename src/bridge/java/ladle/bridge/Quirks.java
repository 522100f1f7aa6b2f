package ladle.bridge;

import java.sql.DatabaseMetaData;
import java.sql.SQLException;

/** The ways in which a driver departs from JDBC, where no call shows them. */
final class Quirks {
  final boolean mayKnowJavaTime;
  /** In a batch, embedded Derby moves a time that the JVM's zone skips. It has no round trips to save. */
  final boolean batchesChangeValues;
  /** The drivers of MySQL and MariaDB give no object for a zero date, but they do give its text. */
  final boolean hidesZeroDates;
  /** The same drivers ask the server for a statement's warnings, at the price of a round trip. */
  final boolean fetchesWarnings;
  /** Microsoft's driver rounds in `getTime`, and only its text of a `datetimeoffset` is right in every version. */
  final boolean isMicrosofts;
  /** Before 8.2, Microsoft's driver moves a date before 1582 as it makes a type of java.time. */
  final boolean misreadsJavaTime;

  Quirks(DatabaseMetaData driver) throws SQLException {
    String origin = driver.getClass().getName();
    mayKnowJavaTime = driver.getJDBCMajorVersion() * 10 + driver.getJDBCMinorVersion() >= 42;
    batchesChangeValues = driver.getDriverName().startsWith("Apache Derby Embedded");
    hidesZeroDates = origin.startsWith("org.mariadb.") || origin.startsWith("com.mysql.");
    fetchesWarnings = hidesZeroDates;
    isMicrosofts = origin.startsWith("com.microsoft.sqlserver.");
    misreadsJavaTime = isMicrosofts && driver.getDriverMajorVersion() * 100 + driver.getDriverMinorVersion() < 802;
  }
}
