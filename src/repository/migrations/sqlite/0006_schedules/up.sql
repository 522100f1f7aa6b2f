-- schedule is JSON. The other columns change in the transaction that creates a tick's run, so no tick has two.
CREATE TABLE schedules (
    job_id    BIGINT PRIMARY KEY NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    schedule  TEXT    NOT NULL,
    next_tick BIGINT,
    open_run  BIGINT,
    tries     INTEGER NOT NULL
);
CREATE INDEX schedules_by_tick ON schedules (next_tick);
CREATE INDEX schedules_by_run ON schedules (open_run);

ALTER TABLE submissions ADD COLUMN tick BIGINT;
-- JSON: the run's splits, its pace and its manifest.
ALTER TABLE submissions ADD COLUMN report TEXT;
