-- Times are epoch milliseconds. A NULL user is an anonymous caller.
-- AUTOINCREMENT keeps the id of a deleted row from coming back as another's.

CREATE TABLE configurables (
    id      INTEGER PRIMARY KEY,
    kind    TEXT    NOT NULL CHECK (kind IN ('CONNECTOR', 'DRIVER')),
    name    TEXT    NOT NULL UNIQUE,
    version INTEGER NOT NULL
);

CREATE TABLE links (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    name         TEXT    UNIQUE,
    enabled      BOOLEAN NOT NULL,
    connector_id BIGINT  NOT NULL REFERENCES configurables (id),
    created_by   TEXT,
    created_at   BIGINT  NOT NULL,
    updated_by   TEXT,
    updated_at   BIGINT  NOT NULL,
    UNIQUE (id, connector_id)
);

-- Inputs are stored by name, each value as encrypted JSON.
CREATE TABLE link_inputs (
    link_id BIGINT NOT NULL REFERENCES links (id) ON DELETE CASCADE,
    name    TEXT   NOT NULL,
    value   TEXT   NOT NULL,
    PRIMARY KEY (link_id, name)
);

CREATE TABLE jobs (
    id                INTEGER PRIMARY KEY AUTOINCREMENT,
    name              TEXT    UNIQUE,
    enabled           BOOLEAN NOT NULL,
    from_link_id      BIGINT  NOT NULL,
    from_connector_id BIGINT  NOT NULL,
    to_link_id        BIGINT  NOT NULL,
    to_connector_id   BIGINT  NOT NULL,
    created_by        TEXT,
    created_at        BIGINT  NOT NULL,
    updated_by        TEXT,
    updated_at        BIGINT  NOT NULL,
    FOREIGN KEY (from_link_id, from_connector_id) REFERENCES links (id, connector_id),
    FOREIGN KEY (to_link_id, to_connector_id) REFERENCES links (id, connector_id)
);
CREATE INDEX jobs_by_from_link ON jobs (from_link_id, from_connector_id);
CREATE INDEX jobs_by_to_link ON jobs (to_link_id, to_connector_id);

CREATE TABLE job_inputs (
    job_id  BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    section TEXT   NOT NULL CHECK (section IN ('FROM', 'TO', 'DRIVER')),
    name    TEXT   NOT NULL,
    value   TEXT   NOT NULL,
    PRIMARY KEY (job_id, section, name)
);

-- warnings, spec, journal, log, application and report are JSON. A run of a bare spec has no job, and one from a
-- dump has no spec. secrets are encrypted, and are kept only until a run without a job has finished.
CREATE TABLE submissions (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id      BIGINT  REFERENCES jobs (id) ON DELETE CASCADE,
    status      TEXT    NOT NULL,
    finished    BOOLEAN NOT NULL,
    total_rows  BIGINT,
    total_bytes BIGINT,
    error       TEXT,
    warnings    TEXT    NOT NULL,
    created_by  TEXT,
    created_at  BIGINT  NOT NULL,
    updated_by  TEXT,
    updated_at  BIGINT  NOT NULL,
    spec        TEXT,
    journal     TEXT,
    mark        TEXT,
    secrets     TEXT,
    log         TEXT,
    application TEXT,
    tick        BIGINT,
    report      TEXT
);
CREATE INDEX submissions_by_job ON submissions (job_id, id);
CREATE INDEX submissions_by_update ON submissions (updated_at);
CREATE UNIQUE INDEX one_unfinished_submission_a_job ON submissions (job_id) WHERE NOT finished;

CREATE TABLE roles (
    name TEXT NOT NULL PRIMARY KEY
);

CREATE TABLE role_members (
    role           TEXT NOT NULL REFERENCES roles (name) ON DELETE CASCADE,
    principal_kind TEXT NOT NULL CHECK (principal_kind IN ('USER', 'GROUP', 'ROLE')),
    principal_name TEXT NOT NULL,
    PRIMARY KEY (principal_kind, principal_name, role)
);

-- A resource_id of 0 is every resource of its kind.
CREATE TABLE privileges (
    principal_kind TEXT    NOT NULL CHECK (principal_kind IN ('USER', 'GROUP', 'ROLE')),
    principal_name TEXT    NOT NULL,
    resource_kind  TEXT    NOT NULL CHECK (resource_kind IN ('SERVER', 'CONNECTOR', 'LINK', 'JOB')),
    resource_id    BIGINT  NOT NULL,
    action         TEXT    NOT NULL CHECK (action IN ('ALL', 'READ', 'WRITE')),
    may_grant      BOOLEAN NOT NULL,
    PRIMARY KEY (principal_kind, principal_name, resource_kind, resource_id, action)
);
CREATE INDEX privileges_by_resource ON privileges (resource_kind, resource_id);

-- Everyone may create links, until an administrator revokes this.
INSERT INTO privileges VALUES ('ROLE', 'public', 'CONNECTOR', 0, 'READ', FALSE);

-- owner_groups is JSON.
CREATE TABLE tokens (
    digest       BLOB    NOT NULL PRIMARY KEY,
    owner        TEXT    NOT NULL,
    real_user    TEXT    NOT NULL,
    owner_groups TEXT    NOT NULL,
    renewer      TEXT    NOT NULL,
    proved       BOOLEAN NOT NULL,
    expires_at   BIGINT  NOT NULL,
    limit_at     BIGINT  NOT NULL
);
CREATE INDEX tokens_by_owner ON tokens (owner);

-- One row: the salt of keys that are made from a password.
CREATE TABLE sealing (
    salt BLOB NOT NULL PRIMARY KEY
);
INSERT INTO sealing VALUES (randomblob(16));

-- Sqoop 1's saved jobs. job is JSON. While one runs, holder is a token of that run's, good until held_until.
CREATE TABLE saved_jobs (
    name       TEXT PRIMARY KEY NOT NULL,
    owner      TEXT,
    job        TEXT   NOT NULL,
    holder     TEXT,
    held_until BIGINT NOT NULL
);

-- schedule is JSON. The other columns change in the transaction that creates a scheduled run, so none starts twice.
CREATE TABLE schedules (
    job_id    BIGINT PRIMARY KEY NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    schedule  TEXT    NOT NULL,
    next_tick BIGINT,
    open_run  BIGINT,
    tries     INTEGER NOT NULL
);
CREATE INDEX schedules_by_tick ON schedules (next_tick);
CREATE INDEX schedules_by_run ON schedules (open_run);
