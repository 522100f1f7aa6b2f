//! Parquet, ORC and Avro files of other writers, and damaged ones.
