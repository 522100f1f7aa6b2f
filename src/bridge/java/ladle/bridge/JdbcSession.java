package ladle.bridge;

import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.util.List;

/** A JDBC connection. It knows no SQL: every statement comes from Ladle. */
final class JdbcSession implements Session {
  private final Connection connection;
  private final Quirks quirks;
  private volatile Statement statement;
  private volatile Loader loader;
  private ResultSet result;
  private ColumnReader[] readers;
  private Savepoint savepoint;

  private JdbcSession(Connection connection) throws SQLException {
    this.connection = connection;
    this.quirks = new Quirks(connection.getMetaData());
  }

  static Session open(Request request) throws ReflectiveOperationException, SQLException {
    return new JdbcSession(
        Drivers.connect(request.text(), request.properties(), request.text(), request.text(), request.text()));
  }

  @Override
  public void handle(String operation, Request request, Reply reply) throws SQLException {
    if (operation.equals("fetch")) {
      fetch(request, reply);
    } else if (operation.equals("skip")) {
      skip(Long.parseLong(request.text()));
    } else {
      // MySQL's driver takes no other statement while a result is open.
      endStatement();
      runAnew(operation, request, reply);
    }
  }

  private void runAnew(String operation, Request request, Reply reply) throws SQLException {
    switch (operation) {
      case "product":
        DatabaseMetaData driver = connection.getMetaData();
        reply.add(driver.getDatabaseProductName(), driver.getDriverName(), driver.getIdentifierQuoteString());
        reply.add(driver.supportsTransactions());
        break;
      case "list":
        Catalogue.list(connection, request, reply);
        break;
      case "execute":
        execute(request, reply);
        break;
      case "rehearse":
        try (PreparedStatement prepared = connection.prepareStatement(request.text())) {
          describe(prepared.getMetaData(), reply);
        }
        break;
      case "prepare":
        prepare(request);
        break;
      case "load":
        loader.load(new Batch(request), reply);
        break;
      default:
        steerTransaction(operation, request, reply);
    }
  }

  private void prepare(Request request) throws SQLException {
    Loader old = loader;
    loader = new Loader(connection, quirks, request);
    if (old != null) {
      old.close();
    }
  }

  /** Answers with the number of changed rows or else -1, and with the columns of a result. */
  private void execute(Request request, Reply reply) throws SQLException {
    statement = connection.createStatement();
    String sql = request.text();
    statement.setFetchSize(request.integer());
    statement.setMaxRows(request.integer());
    readers = null;
    result = statement.execute(sql) ? statement.getResultSet() : null;
    reply.add(result == null ? Math.max(0, statement.getUpdateCount()) : -1);
    describe(result == null ? null : result.getMetaData(), reply);
  }

  private static void describe(ResultSetMetaData columns, Reply reply) throws SQLException {
    for (int column = 1; columns != null && column <= columns.getColumnCount(); column++) {
      reply.add(columns.getColumnLabel(column), columns.getColumnType(column), columns.getColumnTypeName(column));
      reply.add(columns.getPrecision(column), columns.getScale(column), columns.getColumnDisplaySize(column));
      reply.add(columns.getColumnName(column));
    }
  }

  private void skip(long rows) throws SQLException {
    for (long left = rows; left > 0 && result != null; left--) {
      advance();
    }
  }

  /** Answers with rows, until they fill the given size. None means that the result has ended. */
  private void fetch(Request request, Reply reply) throws SQLException {
    int size = request.integer();
    if (readers == null && result != null) {
      List<String> wires = request.list();
      readers = new ColumnReader[wires.size()];
      for (int column = 0; column < readers.length; column++) {
        readers[column] = new ColumnReader(result.getMetaData(), column + 1, Wire.valueOf(wires.get(column)), quirks);
      }
    }
    for (int row = 0; result != null && reply.size() < size && advance(); row++) {
      copyRow(row, reply);
    }
  }

  /** A method of its own is compiled sooner, and only once. */
  private void copyRow(int row, Reply reply) {
    for (int column = 0; column < readers.length; column++) {
      try {
        readers[column].copy(result, reply);
      } catch (SQLException fault) {
        throw new Refusal(fault, row, column);
      }
    }
  }

  private boolean advance() throws SQLException {
    if (!result.next()) {
      endStatement();
    }
    return result != null;
  }

  private void endStatement() throws SQLException {
    Statement open = statement;
    statement = null;
    result = null;
    if (open != null) {
      open.close();
    }
  }

  private void steerTransaction(String operation, Request request, Reply reply) throws SQLException {
    switch (operation) {
      case "begin":
        int isolation = request.integer();
        // A driver need not own up to its own levels, which lie above JDBC's.
        boolean isOffered = isolation > Connection.TRANSACTION_SERIALIZABLE
            || isolation > 0 && connection.getMetaData().supportsTransactionIsolationLevel(isolation);
        if (isOffered) {
          connection.setTransactionIsolation(isolation);
        }
        if (connection.getMetaData().supportsTransactions()) {
          connection.setAutoCommit(false);
        }
        reply.add(isOffered);
        break;
      case "commit":
        if (!connection.getAutoCommit()) {
          connection.commit();
        }
        break;
      case "savepoint":
        savepoint = connection.setSavepoint();
        break;
      case "undo":
        connection.rollback(savepoint);
        break;
      case "release":
        releaseSavepoint();
        break;
      default:
        throw new IllegalArgumentException(operation);
    }
  }

  private void releaseSavepoint() {
    try {
      connection.releaseSavepoint(savepoint);
    } catch (SQLException notOffered) {
      // Oracle and SQL Server keep a savepoint until the transaction ends.
    }
  }

  @Override
  public void cancel() throws SQLException {
    Statement running = statement;
    if (running != null) {
      running.cancel();
    } else if (loader != null) {
      loader.cancel();
    }
  }

  @Override
  public void close() throws SQLException {
    // Oracle's driver commits as it closes, so a connection that could not roll back is left to break.
    if (!connection.getAutoCommit()) {
      connection.rollback();
    }
    connection.close();
  }
}
