# Change streams show none of our records, and a standby that replays them has the primary's pages.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('streamed',
    bare => 1,
    init => [ allows_streaming => 'logical' ],
    conf => ['wal_consistency_checking = all']);
my $libraries = $server->sql(q{SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'});
my %options_of = (test_decoding => '', wal2json => q{, 'format-version', '2'},
    pgoutput => q{, 'proto_version', '1', 'publication_names', 'everything'});
my @plugins = grep { -e "$libraries/$_.so" } sort keys %options_of;

# Recent minor releases have a list of those that may be used.
$server->sql(<<~'SQL');
    SELECT 'ALTER SYSTEM SET output_plugin_libraries = pgoutput, test_decoding, wal2json' FROM pg_settings WHERE name = 'output_plugin_libraries' \gexec
    SQL
$server->restart;
$server->backup('base');
my $standby = $server->launch_copy('standby');
$server->sql('CREATE PUBLICATION everything FOR ALL TABLES');
$server->sql("SELECT pg_create_logical_replication_slot('$_', '$_')") for @plugins;

# Each kind of write: to the horizon, the spans, the claims and the leases.  The long list is toasted.
$server->sql(<<~'SQL');
    CREATE EXTENSION snowflake;
    CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id(5));
    INSERT INTO photos DEFAULT VALUES;
    SELECT nextval('snowflake_horizon'), next_id(5), snowflake_advance(min_id(now() + '1 year'), force => true);
    SELECT snowflake_rewind(force => true);
    SELECT snowflake_claim('0-511');
    SELECT snowflake_claim(string_agg((1000 + 3 * n)::text, ',')) FROM generate_series(1, 2000) n;
    BEGIN; SELECT snowflake_claim('600'); SAVEPOINT s; SELECT snowflake_claim('601'); ROLLBACK TO s; COMMIT;
    CALL snowflake_release('500-511');
    CALL snowflake_lease('500-511', '1 min') \gset
    TABLE snowflake_shards;
    CALL snowflake_renew_lease(:shard, :'valid_from', '1 min');
    CALL snowflake_end_lease(:shard, :'valid_from', :'valid_from');
    VACUUM FREEZE snowflake_internal.claims, snowflake_internal.leases;
    CALL snowflake_lease('500-511', '1 ms');
    SELECT pg_sleep(0.01), snowflake_claim('500-505', force => true);
    CALL snowflake_hand_over('506-511');
    REFRESH MATERIALIZED VIEW snowflake_internal.claims;
    BEGIN; INSERT INTO photos DEFAULT VALUES; SELECT snowflake_claim('700'); INSERT INTO photos DEFAULT VALUES; COMMIT;
    SQL

for my $plugin (sort keys %options_of) {
  SKIP: {
        skip "this server lacks $plugin", 1 if !grep { $_ eq $plugin } @plugins;
        my @changes = grep { !/\A(?:BEGIN|COMMIT|[{]"action":"[BC]"|[BCR]\z)/ } split /\n/, $server->sql(<<~"SQL");
            SELECT CASE '$plugin' WHEN 'pgoutput' THEN chr(get_byte(data, 0)) ELSE encode(data, 'escape') END
            FROM pg_logical_slot_get_binary_changes('$plugin', NULL, NULL $options_of{$plugin})
            SQL
        is(join(' ', map { /photos|\AI\z/ ? 'photo' : substr $_, 0, 60 } @changes), 'photo photo photo', "$plugin shows the user's rows alone");
    }
}

# A reader in JavaScript parses each JSON number as a double, as the cast does here.
SKIP: {
    skip 'this server lacks wal2json', 2 if !grep { $_ eq 'wal2json' } @plugins;
    $server->sql(<<~'SQL');
        CREATE TABLE pairs (number bigint, string snowflake_id_str);
        INSERT INTO pairs SELECT id, id FROM next_ids(5, 1000) id;
        SQL
    my %whole = map { split /[|]/ } split /\n/, $server->sql(<<~"SQL");
        SELECT field ->> 'name', count(*) FILTER (WHERE received = sent)
        FROM pg_logical_slot_get_changes('wal2json', NULL, NULL $options_of{wal2json}),
            jsonb_array_elements(data::jsonb -> 'columns') field,
            CAST(field ->> 'value' AS bigint) sent,
            CAST(CASE jsonb_typeof(field -> 'value') WHEN 'number' THEN sent::float8::bigint ELSE sent END AS bigint) received
        GROUP BY 1
        SQL
    cmp_ok($whole{number}, '<', 10, 'wal2json: almost every bigint id is rounded');
    is($whole{string}, 1000, 'wal2json: every snowflake_id_str comes whole');
}
is($server->sql('SELECT count(*) FROM pg_class WHERE relrewrite <> 0'), 0, 'no view is left marked as being rewritten');

$server->wait_for_catchup($standby, 'replay', $server->lsn('flush'));
is($standby->log_count(qr/inconsistent page/), 0, 'all that we wrote passes wal_consistency_checking');
is($standby->sql('TABLE snowflake_shards'), $server->sql('TABLE snowflake_shards'), 'and the standby has the same shards');

done_testing;
