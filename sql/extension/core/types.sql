-- The domain snowflake_id, and the type snowflake_layout with its operators.

CREATE DOMAIN snowflake_id AS bigint;
COMMENT ON DOMAIN snowflake_id IS 'a bigint that holds a snowflake id';

CREATE TYPE snowflake_layout;

CREATE FUNCTION snowflake_layout_in(cstring) RETURNS snowflake_layout
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_out(snowflake_layout) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_recv(internal) RETURNS snowflake_layout
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_send(snowflake_layout) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_layout_in(cstring) IS 'I/O';
COMMENT ON FUNCTION snowflake_layout_out(snowflake_layout) IS 'I/O';
COMMENT ON FUNCTION snowflake_layout_recv(internal) IS 'I/O';
COMMENT ON FUNCTION snowflake_layout_send(snowflake_layout) IS 'I/O';

CREATE TYPE snowflake_layout (
    INPUT = snowflake_layout_in,
    OUTPUT = snowflake_layout_out,
    RECEIVE = snowflake_layout_recv,
    SEND = snowflake_layout_send,
    INTERNALLENGTH = 16,
    ALIGNMENT = double
);
COMMENT ON TYPE snowflake_layout IS 'the epoch, tick and fields of an id: a preset, key=value pairs, or both';

-- In a dump from the SQL edition, the DEFAULT of a column of layouts is text.
CREATE CAST (text AS snowflake_layout) WITH INOUT AS ASSIGNMENT;
COMMENT ON CAST (text AS snowflake_layout) IS 'internal: lets text be stored as a layout';

CREATE FUNCTION snowflake_layout_lt(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_le(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_eq(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_ne(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_ge(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_gt(snowflake_layout, snowflake_layout) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_cmp(snowflake_layout, snowflake_layout) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_layout_hash(snowflake_layout) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_layout_lt(snowflake_layout, snowflake_layout) IS 'implementation of < operator';
COMMENT ON FUNCTION snowflake_layout_le(snowflake_layout, snowflake_layout) IS 'implementation of <= operator';
COMMENT ON FUNCTION snowflake_layout_eq(snowflake_layout, snowflake_layout) IS 'implementation of = operator';
COMMENT ON FUNCTION snowflake_layout_ne(snowflake_layout, snowflake_layout) IS 'implementation of <> operator';
COMMENT ON FUNCTION snowflake_layout_ge(snowflake_layout, snowflake_layout) IS 'implementation of >= operator';
COMMENT ON FUNCTION snowflake_layout_gt(snowflake_layout, snowflake_layout) IS 'implementation of > operator';
COMMENT ON FUNCTION snowflake_layout_cmp(snowflake_layout, snowflake_layout) IS 'less-equal-greater';
COMMENT ON FUNCTION snowflake_layout_hash(snowflake_layout) IS 'hash';

CREATE OPERATOR < (FUNCTION = snowflake_layout_lt, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel);
CREATE OPERATOR <= (FUNCTION = snowflake_layout_le, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel);
CREATE OPERATOR = (FUNCTION = snowflake_layout_eq, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES);
CREATE OPERATOR <> (FUNCTION = snowflake_layout_ne, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel);
CREATE OPERATOR >= (FUNCTION = snowflake_layout_ge, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel);
CREATE OPERATOR > (FUNCTION = snowflake_layout_gt, LEFTARG = snowflake_layout, RIGHTARG = snowflake_layout,
    COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel);
COMMENT ON OPERATOR < (snowflake_layout, snowflake_layout) IS 'less than';
COMMENT ON OPERATOR <= (snowflake_layout, snowflake_layout) IS 'less than or equal';
COMMENT ON OPERATOR = (snowflake_layout, snowflake_layout) IS 'equal';
COMMENT ON OPERATOR <> (snowflake_layout, snowflake_layout) IS 'not equal';
COMMENT ON OPERATOR >= (snowflake_layout, snowflake_layout) IS 'greater than or equal';
COMMENT ON OPERATOR > (snowflake_layout, snowflake_layout) IS 'greater than';

CREATE OPERATOR CLASS snowflake_layout_ops DEFAULT FOR TYPE snowflake_layout USING btree AS
    OPERATOR 1 <,
    OPERATOR 2 <=,
    OPERATOR 3 =,
    OPERATOR 4 >=,
    OPERATOR 5 >,
    FUNCTION 1 snowflake_layout_cmp(snowflake_layout, snowflake_layout);
CREATE OPERATOR CLASS snowflake_layout_ops DEFAULT FOR TYPE snowflake_layout USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 snowflake_layout_hash(snowflake_layout);
COMMENT ON OPERATOR CLASS snowflake_layout_ops USING btree IS 'sorts layouts, by epoch first';
COMMENT ON OPERATOR FAMILY snowflake_layout_ops USING btree IS 'sorts layouts, by epoch first';
COMMENT ON OPERATOR CLASS snowflake_layout_ops USING hash IS 'hashes layouts';
COMMENT ON OPERATOR FAMILY snowflake_layout_ops USING hash IS 'hashes layouts';
