-- Widens an integer key to bigint while its table is in use, so that snowflake_adopt has nothing left to rewrite.
--
-- Copy this file, put your names in place of these, and run it with psql, outside a transaction:
--
--     CREATE TABLE orders (id serial PRIMARY KEY, note text);
--     CREATE TABLE lines (order_id integer NOT NULL REFERENCES orders ON DELETE CASCADE, item text);
--     CREATE INDEX lines_order_id_idx ON lines (order_id);
--
-- The key is then a bigserial whose values are still small.  Adopt it once every application is ready for large ones.
-- A transaction that fails for want of a lock changes nothing: go on from there.
--
-- What else to carry over:
--
--   * Other indexes, constraints and extended statistics on an old column.  Make their twins in steps 3 and 4, or the
--     swap fails.
--   * Other foreign keys to the table.  Treat each like "lines".  For a nullable column, check IS NOT DISTINCT FROM,
--     and omit SET NOT NULL.
--   * Views, policies and triggers that depend on an old column make the swap fail.  Drop and create them inside it,
--     with their grants.  Repeat column grants, comments and settings there, and REPLICA IDENTITY USING INDEX.
--   * BEFORE triggers that set the key.  Triggers fire in order of name, so name "widen" to come after them.
--   * Logical subscribers get no DDL.  Add the shadow columns there before step 1, and widen their keys before you
--     adopt.
--   * From PostgreSQL 18, NOT NULL constraints have names, which keep the "new_".
--
-- What applications see:
--
--   * From step 1, a prepared SELECT * or RETURNING * fails with "cached plan must not change result type".
--   * From step 5, so does a prepared statement that returns the key, unless as id::bigint.  Prepare it again, or
--     reconnect, a pooler's server connections included.  One that takes the key still takes an integer.
--   * The key becomes the last column.  Name the columns in every INSERT, COPY and SELECT.
--
-- This does not cover identity columns, composite keys, partitioned, inherited or Citus tables, a foreign key that is
-- NOT VALID, or tables that a subscription writes to, where the triggers do not fire.

\set ON_ERROR_STOP on

-- Three steps lock both tables for a moment.  Writers take the two in either order, so a plain LOCK can deadlock with
-- them.  This lets go well within deadlock_timeout, and tries again.  If writers of both kinds never leave it a gap,
-- pause one kind.
CREATE PROCEDURE lock_both() LANGUAGE plpgsql AS $$
BEGIN
    -- This blocks no writer, and waits long enough to make autovacuum yield.
    LOCK orders, lines IN SHARE UPDATE EXCLUSIVE MODE;
    SET LOCAL lock_timeout = '100ms';
    FOR attempt IN 1 .. 100 LOOP
        BEGIN
            LOCK orders, lines IN ACCESS EXCLUSIVE MODE;
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.2);
        END;
    END LOOP;
    RAISE lock_not_available USING MESSAGE = 'orders and lines were never free together';
END $$;

---- 1. Add shadow columns

BEGIN;
CREATE FUNCTION copy_id() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.new_id := NEW.id; RETURN NEW; END';
CREATE FUNCTION copy_order_id() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.new_order_id := NEW.order_id; RETURN NEW; END';

CALL lock_both();
ALTER TABLE orders ADD new_id bigint;
ALTER TABLE lines ADD new_order_id bigint;
CREATE TRIGGER widen BEFORE INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION copy_id();
CREATE TRIGGER widen BEFORE INSERT OR UPDATE ON lines FOR EACH ROW EXECUTE FUNCTION copy_order_id();
COMMIT;

---- 2. Backfill

-- A batch skips locked rows, so it cannot deadlock with a writer, and a later pass fills them.  Every row is updated,
-- which fires your UPDATE triggers and can double the tables' size.
DO $$
DECLARE
    low bigint;
BEGIN
    WHILE EXISTS (SELECT FROM orders WHERE new_id IS NULL)
       OR EXISTS (SELECT FROM lines WHERE new_order_id IS DISTINCT FROM order_id)
    LOOP
        FOR low IN SELECT generate_series(min(id)::bigint, max(id), 2000) FROM orders LOOP
            UPDATE orders SET new_id = id WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM orders WHERE id BETWEEN low AND low + 1999 AND new_id IS NULL
                FOR NO KEY UPDATE SKIP LOCKED));
            UPDATE lines SET new_order_id = order_id WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM lines WHERE order_id BETWEEN low AND low + 1999 AND new_order_id IS NULL
                FOR NO KEY UPDATE SKIP LOCKED));
            COMMIT;
        END LOOP;
    END LOOP;
END $$;

VACUUM (ANALYZE, TRUNCATE false) orders, lines;

---- 3. Build the indexes

-- A build that fails leaves an invalid index.  Drop it before you try again.
CREATE UNIQUE INDEX CONCURRENTLY orders_new_id_idx ON orders (new_id);
CREATE INDEX CONCURRENTLY lines_new_order_id_idx ON lines (new_order_id);

---- 4. Add and validate the constraints

-- The checks prove that the copies are right, and spare SET NOT NULL its scan.  Give the new foreign key the actions
-- of the old one.
BEGIN;
CALL lock_both();
ALTER TABLE orders ADD CONSTRAINT copied CHECK (new_id IS NOT NULL AND new_id = id) NOT VALID;
ALTER TABLE lines ADD CONSTRAINT copied CHECK (new_order_id IS NOT NULL AND new_order_id = order_id) NOT VALID,
    ADD CONSTRAINT new_fkey FOREIGN KEY (new_order_id) REFERENCES orders (new_id) ON DELETE CASCADE NOT VALID;
COMMIT;

ALTER TABLE orders VALIDATE CONSTRAINT copied;
ALTER TABLE lines VALIDATE CONSTRAINT copied, VALIDATE CONSTRAINT new_fkey;

---- 5. Swap

-- This neither scans nor rewrites a table.  Each old column takes its indexes, constraints and statistics with it, so
-- their twins are counted first.
BEGIN;
CALL lock_both();
DROP TRIGGER widen ON orders;
DROP TRIGGER widen ON lines;
ALTER TABLE orders ALTER new_id SET NOT NULL;
ALTER TABLE lines ALTER new_order_id SET NOT NULL;

DO $$
BEGIN
    PERFORM
    FROM (VALUES ('orders'::regclass, 'id'), ('lines', 'order_id')) old (rel, name)
        JOIN pg_attribute ON attrelid = rel AND attname IN (name, 'new_' || name),
        LATERAL (SELECT DISTINCT classid, objid FROM pg_depend
                 WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel, attnum)) user_of_column
    WHERE (pg_identify_object(classid, objid, 0)).type IN ('index', 'table constraint', 'statistics object')
    GROUP BY rel, name
    HAVING count(*) FILTER (WHERE attname = name) > count(*) FILTER (WHERE attname <> name);
    IF FOUND THEN
        RAISE 'an index, constraint or statistics object on an old column has no twin';
    END IF;
END $$;

ALTER TABLE lines DROP order_id;
ALTER TABLE lines RENAME new_order_id TO order_id;
ALTER TABLE lines RENAME CONSTRAINT new_fkey TO lines_order_id_fkey;
ALTER INDEX lines_new_order_id_idx RENAME TO lines_order_id_idx;

ALTER SEQUENCE orders_id_seq AS bigint OWNED BY orders.new_id;
ALTER TABLE orders ALTER new_id SET DEFAULT nextval('orders_id_seq');
ALTER TABLE orders DROP id;
ALTER TABLE orders RENAME new_id TO id;
ALTER TABLE orders ADD CONSTRAINT orders_pkey PRIMARY KEY USING INDEX orders_new_id_idx;

DROP ROUTINE copy_id, copy_order_id, lock_both;
COMMIT;
