-- The same change as in SQLite, whose migration explains the columns.
ALTER TABLE jobs
    ALTER COLUMN from_link_id DROP NOT NULL,
    ALTER COLUMN from_connector_id DROP NOT NULL,
    ALTER COLUMN to_link_id DROP NOT NULL,
    ALTER COLUMN to_connector_id DROP NOT NULL,
    ADD COLUMN definition  TEXT NOT NULL DEFAULT '',
    ADD COLUMN checkpoint  TEXT NOT NULL DEFAULT '',
    ADD COLUMN spelling    TEXT,
    ADD COLUMN obstacle    TEXT,
    ADD COLUMN source_name TEXT,
    ADD COLUMN target_name TEXT;

DROP TABLE job_inputs;
DELETE FROM configurables WHERE kind = 'DRIVER';

-- A saved job that is a transfer has a row in jobs too, which holds its checkpoint. in_doubt is true while a run from
-- the command line may have committed without having moved that checkpoint.
ALTER TABLE saved_jobs ADD COLUMN job_id BIGINT REFERENCES jobs (id) ON DELETE CASCADE;
ALTER TABLE saved_jobs ADD COLUMN in_doubt BOOLEAN NOT NULL DEFAULT FALSE;
CREATE UNIQUE INDEX saved_jobs_by_job ON saved_jobs (job_id);
