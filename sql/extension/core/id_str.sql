-- The type snowflake_id_str: a bigint that JSON, change streams and drivers take for a string.
--
-- They go by the type's OID, and look through a domain, so it must be a base type.  It has no operators, as varchar has
-- none.  It borrows those of bigint, which are on every search_path, and with them the operator classes.
--
-- min() and max() are bigint's too, and so return one.  An aggregate of our own could not take its result from an
-- index, which needs an operator on its exact type in the index's operator family.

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
