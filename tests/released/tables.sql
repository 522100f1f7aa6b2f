-- The SQLite database `shop.db`, before any job has run.
PRAGMA page_size = 512;

CREATE TABLE customers (id integer PRIMARY KEY, name text, city text);
INSERT INTO customers VALUES (1, 'Ann', 'Oslo'), (2, 'Bob', NULL), (3, 'Cy', 'Rome'), (4, 'Di', 'Oslo');

CREATE TABLE events (id integer PRIMARY KEY, name text, changed_at timestamp);
INSERT INTO events VALUES
    (1, 'one', '2020-01-01 10:00:00'), (2, 'two', '2020-01-02 10:00:00'), (3, 'three', '2020-01-03 10:00:00');

CREATE TABLE prices (id integer PRIMARY KEY, cents integer);
INSERT INTO prices VALUES (1, 100), (2, 200);

CREATE TABLE orders (id integer PRIMARY KEY, item text);
INSERT INTO orders VALUES (1, 'tea'), (2, 'jam');

-- Of two splits the first is small and the second large, so a throttled run stops with one staged file complete.
CREATE TABLE visits (id integer PRIMARY KEY);
INSERT INTO visits VALUES (1), (2), (3);
WITH RECURSIVE ids (id) AS (SELECT 10001 UNION ALL SELECT id + 1 FROM ids WHERE id < 11000)
INSERT INTO visits SELECT id FROM ids;

CREATE TABLE people_3 (id integer, name text);
CREATE TABLE people_5 (name text, id integer, note text DEFAULT 'none');
CREATE TABLE people_stage (name text, id integer, note text);
INSERT INTO people_stage VALUES ('left over', 0, NULL);
CREATE TABLE people_csv (id integer, name text);
CREATE TABLE people_checked (id integer, name text);
CREATE TABLE people_upserted (id integer PRIMARY KEY, name text);
CREATE TABLE people_pasted (id integer PRIMARY KEY, name text);
CREATE TABLE people_updated (id integer PRIMARY KEY, name text);
INSERT INTO people_upserted VALUES (1, 'old'), (9, 'kept');
INSERT INTO people_pasted SELECT * FROM people_upserted;
INSERT INTO people_updated SELECT * FROM people_upserted;
