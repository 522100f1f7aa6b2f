package ladle.bridge;

/** How a value travels. `Wire` in src/connectors/jdbc/types.rs has the same names, and says more. */
enum Wire {
  Boolean, Long, Float, Double, Decimal, Text, National, Untyped, Spelled, Bytes, Date, Time, Timestamp, Instant
}
