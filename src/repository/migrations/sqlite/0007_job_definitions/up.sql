-- A job is stored whole, as JSON. upgrade.rs fills definition from job_inputs in the same transaction.
-- An end without a link has NULL for its ids. SQLite drops NOT NULL only by making the table anew.
-- checkpoint and spelling are JSON too. source_name and target_name repeat the definition, for fast lists.
CREATE TABLE new_jobs (
    id                INTEGER PRIMARY KEY AUTOINCREMENT,
    name              TEXT    UNIQUE,
    enabled           BOOLEAN NOT NULL,
    from_link_id      BIGINT,
    from_connector_id BIGINT,
    to_link_id        BIGINT,
    to_connector_id   BIGINT,
    created_by        TEXT,
    created_at        BIGINT  NOT NULL,
    updated_by        TEXT,
    updated_at        BIGINT  NOT NULL,
    definition        TEXT    NOT NULL,
    checkpoint        TEXT    NOT NULL,
    spelling          TEXT,
    obstacle          TEXT,
    source_name       TEXT,
    target_name       TEXT,
    FOREIGN KEY (from_link_id, from_connector_id) REFERENCES links (id, connector_id),
    FOREIGN KEY (to_link_id, to_connector_id) REFERENCES links (id, connector_id)
);
INSERT INTO sqlite_sequence SELECT 'new_jobs', seq FROM sqlite_sequence WHERE name = 'jobs';
INSERT INTO new_jobs SELECT *, '', '', NULL, NULL, NULL, NULL FROM jobs;
DROP TABLE jobs;
ALTER TABLE new_jobs RENAME TO jobs;
CREATE INDEX jobs_by_from_link ON jobs (from_link_id, from_connector_id);
CREATE INDEX jobs_by_to_link ON jobs (to_link_id, to_connector_id);

DROP TABLE job_inputs;
DELETE FROM configurables WHERE kind = 'DRIVER';

-- A saved job that is a transfer has a row in jobs too, which holds its checkpoint. in_doubt is true while a run from
-- the command line may have committed without having moved that checkpoint.
ALTER TABLE saved_jobs ADD COLUMN job_id BIGINT REFERENCES jobs (id) ON DELETE CASCADE;
ALTER TABLE saved_jobs ADD COLUMN in_doubt BOOLEAN NOT NULL DEFAULT FALSE;
CREATE UNIQUE INDEX saved_jobs_by_job ON saved_jobs (job_id);
