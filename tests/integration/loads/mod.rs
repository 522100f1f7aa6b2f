//! Loads into databases: every row arrives once and as it was, or the run fails.
