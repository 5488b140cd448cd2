-- Partitioning by shard.

CREATE FUNCTION snowflake_shard_hash(bigint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_shard_hash_int8' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_shard_hash(integer, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_shard_hash_int4' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_twitter_shard_hash(bigint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_twitter_shard_hash_int8' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_twitter_shard_hash(integer, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_twitter_shard_hash_int4' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_shard_hash(bigint, bigint) IS 'internal: hash for snowflake_shard_ops';
COMMENT ON FUNCTION snowflake_shard_hash(integer, bigint) IS 'internal: hash for snowflake_shard_ops';
COMMENT ON FUNCTION snowflake_twitter_shard_hash(bigint, bigint) IS 'internal: hash for snowflake_twitter_shard_ops';
COMMENT ON FUNCTION snowflake_twitter_shard_hash(integer, bigint) IS 'internal: hash for snowflake_twitter_shard_ops';

CREATE OPERATOR CLASS snowflake_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 pg_catalog.hashint8(bigint),
    FUNCTION 2 snowflake_shard_hash(bigint, bigint);
ALTER OPERATOR FAMILY snowflake_shard_ops USING hash ADD
    OPERATOR 1 = (bigint, integer), OPERATOR 1 = (integer, bigint), OPERATOR 1 = (integer, integer),
    FUNCTION 1 pg_catalog.hashint4(integer),
    FUNCTION 2 snowflake_shard_hash(integer, bigint);
COMMENT ON OPERATOR CLASS snowflake_shard_ops USING hash IS 'partitions by shard % modulus, for the instagram field positions';
COMMENT ON OPERATOR FAMILY snowflake_shard_ops USING hash IS 'partitions by shard % modulus, for the instagram field positions';

CREATE OPERATOR CLASS snowflake_twitter_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 pg_catalog.hashint8(bigint),
    FUNCTION 2 snowflake_twitter_shard_hash(bigint, bigint);
ALTER OPERATOR FAMILY snowflake_twitter_shard_ops USING hash ADD
    OPERATOR 1 = (bigint, integer), OPERATOR 1 = (integer, bigint), OPERATOR 1 = (integer, integer),
    FUNCTION 1 pg_catalog.hashint4(integer),
    FUNCTION 2 snowflake_twitter_shard_hash(integer, bigint);
COMMENT ON OPERATOR CLASS snowflake_twitter_shard_ops USING hash IS 'partitions by shard % modulus, for the twitter field positions';
COMMENT ON OPERATOR FAMILY snowflake_twitter_shard_ops USING hash IS 'partitions by shard % modulus, for the twitter field positions';
