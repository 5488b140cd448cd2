-- The type snowflake_id_str: a bigint that JSON, change streams and drivers take for a string.
--
-- They go by the type's OID, and look through a domain, so it must be a base type.  It has no operators, as varchar has
-- none.  It borrows those of bigint, which are on every search_path, and with them the operator classes.
--
-- min() and max() are bigint's too, and so return one.  An aggregate of our own could not take its result from an
-- index, which needs an operator on its exact type in the index's operator family.
--
-- docs/clients.md has the limits that lose data.  These are the others.
--
-- Changing a column between bigint and this type rewrites neither the table nor a plain index.  As for any change of
-- type, the server builds a partial index, one on an expression and that of a partition again, tests each CHECK on the
-- column, and drops its statistics.  It refuses while a view, a policy, a generated column, an UPDATE OF trigger or a
-- publication's column list names the column.  A PL/pgSQL function that passes the column to RETURN QUERY as a bigint
-- then needs a cast.  A serial column can be adopted before or after the change, and an identity column before.  The
-- foreign keys that adopting widens get the column's type.  A DEFAULT, check or index may still name the type after
-- its column is a bigint again, and DROP EXTENSION ... CASCADE would drop it.
--
-- In SQL:
--   - nullif() and the extension's functions return a bigint, like min(), max() and arithmetic.
--   - In COALESCE, greatest(), VALUES, UNION and JOIN ... USING with a bigint, the first value's type wins, and in CASE
--     that of ELSE.  With an integer or NULL, this type does.  A UNION ALL of both types is planned without their
--     indexes' order, and prunes no partitions by time.
--   - Write id::bigint where a numeric, a float or a bigint[] is wanted, and with an int8range.
--   - A foreign key of any integer type can refer to it.  It can refer to a bigint, but not to an integer.
--   - postgres_fdw sends a condition on it only with the server option "extensions 'snowflake'".  Both servers need the
--     extension in a schema of the same name.
--   - A publication's row filter cannot use it.  The subscriber may have either type.
--   - On Citus it can be a distribution column, but is not colocated with a bigint.
--
-- In drivers and tools:
--   - psycopg takes a str or an int as a parameter.  A binary cursor gives bytes.
--   - asyncpg wants an int in a comparison and a str in an insert.  Cast the parameter to this type, or register it
--     with set_type_codec as 8 bytes in binary.
--   - JDBC's getLong and Hibernate give a long, and getObject a PGobject.  Drizzle and Prisma give a BigInt.
--   - Rails warns of the type, and gives an Integer after "attribute :id, :big_integer".
--   - Alembic warns of it too, and finds no difference.  A TypeORM model cannot name it.
--   - An array of it, or of the domain snowflake_id, is one string to node-postgres and psycopg.  drizzle-kit does not
--     accept that domain.

CREATE TYPE @extschema@.snowflake_id_str;

CREATE FUNCTION snowflake_internal.id_str_in(cstring) RETURNS @extschema@.snowflake_id_str
    AS 'int8in' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.id_str_out(@extschema@.snowflake_id_str) RETURNS cstring
    AS 'int8out' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.id_str_recv(internal) RETURNS @extschema@.snowflake_id_str
    AS 'int8recv' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.id_str_send(@extschema@.snowflake_id_str) RETURNS bytea
    AS 'int8send' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE @extschema@.snowflake_id_str (
    INPUT = snowflake_internal.id_str_in,
    OUTPUT = snowflake_internal.id_str_out,
    RECEIVE = snowflake_internal.id_str_recv,
    SEND = snowflake_internal.id_str_send,
    LIKE = bigint,
    CATEGORY = 'N'
);
COMMENT ON TYPE @extschema@.snowflake_id_str IS 'an id that is stored as a bigint, and is a string in JSON';

-- The server's own functions would do for these casts.  But before PostgreSQL 16, pg_upgrade could then restore one
-- ahead of the cast to bigint that makes its function fit.
CREATE FUNCTION snowflake_internal.id_str_from(smallint) RETURNS @extschema@.snowflake_id_str
    AS 'int28' LANGUAGE internal IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.id_str_from(integer) RETURNS @extschema@.snowflake_id_str
    AS 'int48' LANGUAGE internal IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.id_str_from(numeric) RETURNS @extschema@.snowflake_id_str
    AS 'numeric_int8' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.id_str_to_int2(@extschema@.snowflake_id_str) RETURNS smallint
    AS 'int82' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.id_str_to_int4(@extschema@.snowflake_id_str) RETURNS integer
    AS 'int84' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_internal.id_str_to_numeric(@extschema@.snowflake_id_str) RETURNS numeric
    AS 'int8_numeric' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;

-- Unlike the cast to bigint, this takes a string too, which is what to_jsonb() makes of the type.
CREATE FUNCTION snowflake_internal.id_str_from(jsonb) RETURNS @extschema@.snowflake_id_str
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN ($1 #>> '{}'::text[])::@extschema@.snowflake_id_str;

-- The only implicit cast from the type is to bigint.  With one to numeric or a float, the parser could no longer
-- choose the operator for two ids, or would choose one that rounds them.
CREATE CAST (@extschema@.snowflake_id_str AS bigint) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (@extschema@.snowflake_id_str AS smallint) WITH FUNCTION id_str_to_int2 AS ASSIGNMENT;
CREATE CAST (@extschema@.snowflake_id_str AS integer) WITH FUNCTION id_str_to_int4 AS ASSIGNMENT;
CREATE CAST (@extschema@.snowflake_id_str AS numeric) WITH FUNCTION id_str_to_numeric AS ASSIGNMENT;

-- Those from integers are implicit, so that COALESCE(id, 0) keeps the type.  No function on the search_path takes it,
-- so they give no other call a new candidate.
CREATE CAST (bigint AS @extschema@.snowflake_id_str) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (smallint AS @extschema@.snowflake_id_str) WITH FUNCTION id_str_from(smallint) AS IMPLICIT;
CREATE CAST (integer AS @extschema@.snowflake_id_str) WITH FUNCTION id_str_from(integer) AS IMPLICIT;
CREATE CAST (numeric AS @extschema@.snowflake_id_str) WITH FUNCTION id_str_from(numeric) AS ASSIGNMENT;
CREATE CAST (jsonb AS @extschema@.snowflake_id_str) WITH FUNCTION id_str_from(jsonb);

COMMENT ON CAST (@extschema@.snowflake_id_str AS bigint) IS 'internal: lends it the operators and functions of bigint';
COMMENT ON CAST (@extschema@.snowflake_id_str AS smallint) IS 'internal: as from bigint';
COMMENT ON CAST (@extschema@.snowflake_id_str AS integer) IS 'internal: as from bigint';
COMMENT ON CAST (@extschema@.snowflake_id_str AS numeric) IS 'internal: as from bigint';
COMMENT ON CAST (bigint AS @extschema@.snowflake_id_str) IS 'internal: changes nothing that is stored';
COMMENT ON CAST (smallint AS @extschema@.snowflake_id_str) IS 'internal: as to bigint';
COMMENT ON CAST (integer AS @extschema@.snowflake_id_str) IS 'internal: as to bigint';
COMMENT ON CAST (numeric AS @extschema@.snowflake_id_str) IS 'internal: as to bigint';
COMMENT ON CAST (jsonb AS @extschema@.snowflake_id_str) IS 'internal: reads a string of digits, or a whole number';
