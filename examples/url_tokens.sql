-- Tokens that stand for ids in URLs, and show neither time, shard nor order.
--
--     psql -f examples/url_tokens.sql             as the database's owner
--     GRANT USAGE ON SCHEMA url_tokens TO app;    lets that role call both functions
--
--     url_tokens.encode(id)       22 characters, always the same for an id
--     url_tokens.decode(token)    the id, or NULL for any text that encode() does not give
--
-- A token is one block of AES-256, which holds the id and 64 zero bits.  A forged one has those zeros once in 2^64
-- tries.  It stands for the same number in every table, and is no proof of a right to the row.  Do not publish the
-- functions, as in a REST API: ids are easy to guess, so whoever can call encode() can make any row's token.
--
-- The key is in a schema of its own, so that neither the GRANT above nor a default privilege on tables gives it away.
-- It is plain to roles that may read every schema and table, such as members of pg_read_all_data, and it is in dumps
-- and in publications of all tables.  Databases that are to read each other's tokens need the same key.  If it is
-- lost or changed, so are all links.  Running this script again keeps it.

-- If you have it already, its schema must be on the search_path while this script runs.
CREATE EXTENSION IF NOT EXISTS pgcrypto;

CREATE SCHEMA IF NOT EXISTS url_tokens_private;
CREATE TABLE IF NOT EXISTS url_tokens_private.secret AS SELECT gen_random_bytes(32) AS key;

CREATE SCHEMA IF NOT EXISTS url_tokens;

CREATE OR REPLACE FUNCTION url_tokens.encode(id bigint) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN (
        SELECT translate(encode(block, 'base64'), '+/=', '-_')
        FROM url_tokens_private.secret,
             encrypt(int8send(id) || int8send(0::bigint), key, 'aes-ecb/pad:none'::text) block);

-- It is STABLE, so "id = url_tokens.decode(...)" uses the index.  The last character of a token has four spare bits,
-- and the pattern wants those to be zero, so that an id has only one token.
CREATE OR REPLACE FUNCTION url_tokens.decode(token text) RETURNS bigint
    LANGUAGE sql STABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN CASE WHEN token ~ '^[A-Za-z0-9_-]{21}[AQgw]$' THEN (
        SELECT ('x' || encode(substr(block, 1, 8), 'hex'))::bit(64)::bigint
        FROM url_tokens_private.secret,
             decrypt(decode(translate(token, '-_', '+/') || '==', 'base64'), key, 'aes-ecb/pad:none'::text) block
        WHERE substr(block, 9) = int8send(0::bigint))
    END;

-- In case default privileges withhold this.  The right to use the schema decides who can call them.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA url_tokens TO PUBLIC;
