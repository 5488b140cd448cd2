-- Claiming and leasing shards, and partitioning by them.

CREATE FUNCTION snowflake_claim(shards text, after timestamptz DEFAULT NULL, force boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_claim(text, timestamptz, boolean)
    IS 'hold these shards, and stamp ids later than "after"';

-- The results of these procedures are INOUT with a default, so that a CALL can leave them out.
CREATE PROCEDURE snowflake_release(shards text, INOUT handover timestamptz DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE snowflake_release(text, timestamptz)
    IS 'hold these shards no more; none of their ids was stamped later than the handover';

CREATE PROCEDURE snowflake_lease(pool text, duration interval, INOUT shard integer DEFAULT NULL,
        INOUT valid_from timestamptz DEFAULT NULL, INOUT valid_until timestamptz DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE snowflake_lease(text, interval, integer, timestamptz, timestamptz)
    IS 'lend a free shard of the pool to a generator outside the database';

CREATE PROCEDURE snowflake_renew_lease(shard integer, valid_from timestamptz, duration interval,
        INOUT valid_until timestamptz DEFAULT NULL)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE snowflake_renew_lease(integer, timestamptz, interval, timestamptz)
    IS 'extend a lease, unless its shard has gone to someone else';

CREATE PROCEDURE snowflake_end_lease(shard integer, valid_from timestamptz, last_used timestamptz)
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON PROCEDURE snowflake_end_lease(integer, timestamptz, timestamptz) IS 'free a leased shard early';

-- Hash partitioning with these operator classes puts an id into the partition whose remainder is shard % modulus.
-- Each family covers integer too, so that a comparison of an id with an integer prunes.

CREATE FUNCTION snowflake_shard_hash(bigint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_shard_hash_int8' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_shard_hash(integer, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_shard_hash_int4' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_shard_hash(bigint, bigint) IS 'internal: hash for snowflake_shard_ops';
COMMENT ON FUNCTION snowflake_shard_hash(integer, bigint) IS 'internal: hash for snowflake_shard_ops';

CREATE OPERATOR CLASS snowflake_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 pg_catalog.hashint8(bigint),
    FUNCTION 2 snowflake_shard_hash(bigint, bigint);
ALTER OPERATOR FAMILY snowflake_shard_ops USING hash ADD
    OPERATOR 1 = (bigint, integer),
    OPERATOR 1 = (integer, bigint),
    OPERATOR 1 = (integer, integer),
    FUNCTION 1 pg_catalog.hashint4(integer),
    FUNCTION 2 snowflake_shard_hash(integer, bigint);
COMMENT ON OPERATOR CLASS snowflake_shard_ops USING hash
    IS 'partitions by shard % modulus, for the instagram field positions';
COMMENT ON OPERATOR FAMILY snowflake_shard_ops USING hash
    IS 'partitions by shard % modulus, for the instagram field positions';

CREATE FUNCTION snowflake_twitter_shard_hash(bigint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_twitter_shard_hash_int8' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION snowflake_twitter_shard_hash(integer, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'snowflake_twitter_shard_hash_int4' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION snowflake_twitter_shard_hash(bigint, bigint) IS 'internal: hash for snowflake_twitter_shard_ops';
COMMENT ON FUNCTION snowflake_twitter_shard_hash(integer, bigint) IS 'internal: hash for snowflake_twitter_shard_ops';

CREATE OPERATOR CLASS snowflake_twitter_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 pg_catalog.hashint8(bigint),
    FUNCTION 2 snowflake_twitter_shard_hash(bigint, bigint);
ALTER OPERATOR FAMILY snowflake_twitter_shard_ops USING hash ADD
    OPERATOR 1 = (bigint, integer),
    OPERATOR 1 = (integer, bigint),
    OPERATOR 1 = (integer, integer),
    FUNCTION 1 pg_catalog.hashint4(integer),
    FUNCTION 2 snowflake_twitter_shard_hash(integer, bigint);
COMMENT ON OPERATOR CLASS snowflake_twitter_shard_ops USING hash
    IS 'partitions by shard % modulus, for the twitter field positions';
COMMENT ON OPERATOR FAMILY snowflake_twitter_shard_ops USING hash
    IS 'partitions by shard % modulus, for the twitter field positions';
