package ladle.bridge;

import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Runs the statements of a load for each row of a batch. */
final class Loader {
  /** `Action` in src/connectors/jdbc/statements.rs has the same names. */
  private enum Action { Insert, Update, Find, Call }

  private enum Outcome { Taken, Unmatched, Skipped }

  /** The states of the warnings that text was cut, and that a character was replaced. */
  private static final List<String> CHANGED_VALUE = Arrays.asList("01004", "01517");

  private final List<ColumnBinder> binders = new ArrayList<>();
  private final Map<Action, Step> steps = new EnumMap<>(Action.class);
  private final int maxRows;
  private final Quirks quirks;

  Loader(Connection connection, Quirks quirks, Request request) throws SQLException {
    this.quirks = quirks;
    List<String> wires = request.list();
    int[] types = request.integers();
    for (int column = 0; column < types.length; column++) {
      binders.add(new ColumnBinder(column, Wire.valueOf(wires.get(column)), types[column], quirks.mayKnowJavaTime));
    }
    maxRows = request.integer();
    for (int left = request.integer(); left > 0; left--) {
      Step step = new Step(connection, request);
      steps.put(step.action, step);
    }
  }

  /** Answers with the numbers of rows that have matched nothing, and that the database has passed over. */
  void load(Batch batch, Reply reply) throws SQLException {
    int[] outcomes = new int[Outcome.values().length];
    for (int start = 0; start < batch.rows(); start += maxRows) {
      int rows = Math.min(maxRows, batch.rows() - start);
      int[] counts = runTogether(batch, start, rows);
      fillInCounts(batch, start, counts);
      for (int index = 0; index < rows; index++) {
        outcomes[settle(batch, start + index, counts[index]).ordinal()]++;
      }
    }
    reply.add(outcomes[Outcome.Unmatched.ordinal()], outcomes[Outcome.Skipped.ordinal()]);
  }

  /** Runs the step that needs no look at the table first, if there is one, and gives its counts. */
  private int[] runTogether(Batch batch, int start, int rows) throws SQLException {
    Step step = steps.containsKey(Action.Find) ? steps.get(Action.Update) : steps.values().iterator().next();
    return step == null ? new int[rows] : step.runAll(batch, start, rows);
  }

  /**
   * Where the driver does not count an update's rows, a row has matched if the table has its key. That must be asked
   * before any row of the batch is inserted.
   */
  private void fillInCounts(Batch batch, int start, int[] counts) {
    Step find = steps.get(Action.Find);
    for (int index = 0; find != null && index < counts.length; index++) {
      if (counts[index] < 0) {
        counts[index] = find.run(batch, start + index);
      }
    }
  }

  private Outcome settle(Batch batch, int row, int count) {
    Step find = steps.get(Action.Find);
    Step update = steps.get(Action.Update);
    Step insert = steps.get(Action.Insert);
    if (count > 0 || steps.containsKey(Action.Call)) {
      return Outcome.Taken;
    }
    if (find == null) {
      return outcomeOf(count);
    }
    if (find.run(batch, row) == 0) {
      return insert == null ? Outcome.Unmatched : outcomeOf(insert.run(batch, row));
    }
    if (update == null) {
      return Outcome.Taken;
    }
    // In an upsert, an earlier row of the batch may have inserted this key by now.
    return insert == null ? Outcome.Skipped : outcomeOf(update.run(batch, row));
  }

  /** A count below zero is unknown. */
  private static Outcome outcomeOf(int count) {
    return count == 0 ? Outcome.Skipped : Outcome.Taken;
  }

  void cancel() throws SQLException {
    for (Step step : steps.values()) {
      step.statement.cancel();
    }
  }

  void close() throws SQLException {
    for (Step step : steps.values()) {
      step.statement.close();
    }
  }

  /** Null where a driver marks every row of the batch as failed. */
  private static Integer failedRow(int[] counts, int rows) {
    if (rows == 1) {
      return 0;
    }
    if (counts == null || counts.length == rows && Arrays.stream(counts).allMatch(it -> it == counts[0])) {
      return null;
    }
    int row = 0;
    while (row < counts.length && counts[row] != Statement.EXECUTE_FAILED) {
      row++;
    }
    return row < rows ? row : null;
  }

  private final class Step {
    private final Action action;
    private final PreparedStatement statement;
    /** For each parameter. */
    private final int[] columns;

    Step(Connection connection, Request request) throws SQLException {
      action = Action.valueOf(request.text());
      String sql = request.text();
      statement = action == Action.Call ? connection.prepareCall(sql) : connection.prepareStatement(sql);
      columns = request.integers();
    }

    int run(Batch batch, int row) {
      bind(batch, row);
      try {
        if (action == Action.Find) {
          try (ResultSet found = statement.executeQuery()) {
            return found.next() ? 1 : 0;
          }
        }
        statement.execute();
        int count = statement.getUpdateCount();
        refuseChangedValues();
        return count;
      } catch (SQLException fault) {
        throw new Refusal(fault, row, null);
      }
    }

    int[] runAll(Batch batch, int start, int rows) throws SQLException {
      // A procedure may give a result, which a batch cannot take.
      if (action == Action.Call || quirks.batchesChangeValues || maxRows == 1) {
        return IntStream.range(start, start + rows).map(row -> run(batch, row)).toArray();
      }
      statement.clearBatch();
      for (int row = start; row < start + rows; row++) {
        bind(batch, row);
        statement.addBatch();
      }
      try {
        int[] counts = statement.executeBatch();
        refuseChangedValues();
        return counts;
      } catch (BatchUpdateException fault) {
        Integer row = failedRow(fault.getUpdateCounts(), rows);
        throw new Refusal(fault, row == null ? null : start + row, null);
      }
    }

    /** The error has no state, so that it is not taken for one row's: a warning does not tell the row. */
    private void refuseChangedValues() throws SQLException {
      if (quirks.fetchesWarnings) {
        return;
      }
      for (SQLWarning warning = statement.getWarnings(); warning != null; warning = warning.getNextWarning()) {
        if (CHANGED_VALUE.contains(warning.getSQLState())) {
          throw new SQLException("the database has changed a value to make it fit its column", warning);
        }
      }
      statement.clearWarnings();
    }

    private void bind(Batch batch, int row) {
      for (int parameter = 0; parameter < columns.length; parameter++) {
        binders.get(columns[parameter]).bind(batch, row, statement, parameter + 1);
      }
    }
  }
}
