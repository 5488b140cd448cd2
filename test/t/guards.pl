# Settings fail closed, and one role or database cannot move the ids of another.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('guarded', conf => ["snowflake.allowed_shards = '0-9'"]);
$server->sql('CREATE ROLE app LOGIN; CREATE ROLE tenant LOGIN; CREATE DATABASE other OWNER tenant');
my $rejected = qr/ERROR: +55000: the value ".*" for snowflake[.]allowed_shards was rejected/;
my $denied = qr/42501: generating ids for shard 10 is not allowed/;

is($server->sql('SELECT get_shard(next_id(9))', user => 'app'), '9', 'an allowed shard');
$server->refuses('SELECT next_id(10)', $denied, 'another shard', user => 'app');

# Before the library is loaded, the server accepts any value from any role.
my %all = (user => 'app', options => '-c snowflake.allowed_shards=all');
$server->refuses('SELECT next_id(10)', $rejected, 'a connection option does not lift the list', %all);
$server->refuses('SELECT get_ts(1); RESET ALL; DISCARD ALL; SELECT next_id(10)', $rejected, 'nor with a reset', %all);
$server->refuses(q{SET snowflake.allowed_shards = 'all'; SELECT next_id(10)}, $rejected, 'nor does SET', user => 'app');
$server->refuses(q{BEGIN; SET LOCAL snowflake.allowed_shards = 'all'; SELECT get_ts(1); COMMIT; SELECT next_id(10)},
    qr/$rejected|$denied/, 'nor SET LOCAL', user => 'app');
$server->refuses(q{SET snowflake.allowed_shards = 'all'; RESET snowflake.allowed_shards; SELECT next_id(10)},
    $denied, 'a SET that was reset is forgotten', user => 'app');
$server->refuses(q{ALTER ROLE app SET snowflake.allowed_shards = 'all'}, qr/42501/, 'a role cannot store it', user => 'app');
$server->refuses(q{SET snowflake.shard = 3; SELECT current_shard()}, qr/ERROR: .* snowflake[.]shard was rejected/,
    'or choose its own shard', user => 'app');
is($server->sql('SELECT get_shard(next_id(10))', options => $all{options}), '10', 'a superuser may');

# A reload brings back the file's list, but not the database's, which the option hid.
$server->sql(q{ALTER DATABASE postgres SET snowflake.allowed_shards = 'none'});
my $session = $server->session(%all);
$session->sql('SELECT get_ts(1)');
$server->append_conf('postgresql.conf', 'snowflake.enable_time_rewrite = off');
$server->reload_for($session, 'snowflake.enable_time_rewrite', 'off');
like(($session->submit('SELECT next_id(9)')->outcome)[1], $rejected, 'a reload does not clear the rejection');
$server->sql('ALTER DATABASE postgres RESET snowflake.allowed_shards');

for my $setting (qw(shard allowed_shards burst_window max_drift failover_margin)) {
    $server->sql("ALTER ROLE app SET snowflake.$setting = '1 fortnight'");
    $server->refuses('SELECT next_id(5)', qr/ERROR: .* "1 fortnight" for snowflake[.]$setting was rejected/,
        "a bad $setting stops generation", user => 'app');
    is($server->sql('SELECT get_shard(5120)', user => 'app'), '5', 'but not decoding');
    $server->sql('ALTER ROLE app RESET ALL');
}
$server->refuses(q{SET snowflake.burst_window = 'long'; SELECT snowflake_rewind()}, qr/ERROR: .* snowflake[.]burst_window was rejected/,
    'a rewind does not go by a stand-in');
is($server->sql(q{SET snowflake.max_drift = 'soon'; SELECT get_ts(1) \gset} . "\nRESET snowflake.max_drift; SELECT next_id(5) > 0"),
    't', 'a superuser can correct a SET');

# A rejected SET lasts as long as an accepted one would, so it poisons no pool.
my $load = 'SELECT get_ts(1)';
my @lifetimes = (
    [ 'SET LOCAL, to the rollback', "BEGIN; SET LOCAL X; $load", 'ROLLBACK' ],
    [ 'SET LOCAL, to the commit', "BEGIN; SET LOCAL X; $load", 'COMMIT' ],
    [ 'SET, to the rollback', "BEGIN; SET X; $load", 'ROLLBACK' ],
    [ 'SET, to its savepoint', "BEGIN; SAVEPOINT s; SET X; $load", 'ROLLBACK TO s' ],
    [ 'SET, past the commit', "BEGIN; SET X; $load; COMMIT", 'DISCARD ALL' ],
    [ 'SET, past a later savepoint', "SET X; BEGIN; SAVEPOINT s; $load; ROLLBACK", 'RESET ALL' ],
    [ 'SET, past a reset that is rolled back', "SET X; $load; BEGIN; RESET ALL; ROLLBACK", 'RESET ALL' ]);
my @assignments = ('shard = 3', q{allowed_shards = 'all'}, q{burst_window = '1s'}, 'max_drift = -1');
for my $n (0 .. $#lifetimes) {
    my ($name, $start, $end) = @{ $lifetimes[$n] };
    my $pooled = $server->session(user => 'app');

    $pooled->sql($start =~ s/ X;/ snowflake.$assignments[$n % 4];/r . ";\n\\set ON_ERROR_ROLLBACK on\n");
    like(($pooled->submit('SELECT next_id(5)')->outcome)[1], qr/ERROR: +55000: .* was rejected/, "$name: it stands");
    is($pooled->sql("$end; SELECT get_shard(next_id(5))"), '5', "$name: and then it is gone");
    like(($pooled->submit('SELECT next_id(10)')->outcome)[1], $denied, "$name: the operator's list holds");
}
for my $first ("SET snowflake.allowed_shards = 'nine'; BEGIN", "BEGIN; SET snowflake.allowed_shards = 'nine'") {
    $server->refuses("$first; SET LOCAL snowflake.allowed_shards = '5'; SELECT next_id(5); COMMIT; SELECT next_id(5)",
        qr/ERROR: .* "nine" for snowflake[.]allowed_shards was rejected/, "a bad value that SET LOCAL hid, after: $first");
}
my (undef, $complaint) = $server->attempt(q{SELECT set_config('snowflake.allowed_shards', repeat('1,', 600000), false) \gset} . "\nSELECT next_id(1)");
ok($complaint =~ $rejected && length $complaint < 4000, 'a list that is too long is rejected, and not echoed');
SKIP: {
    skip 'there is no GRANT SET before PostgreSQL 15', 1 if $server->pg_version < 15;
    $server->sql('GRANT SET ON PARAMETER snowflake.shard TO app');
    is($server->sql('SET snowflake.shard = 3; SELECT current_shard()', user => 'app'), '3', 'a role that is granted a setting may set it');
}

# The leader of a parallel index build loads the library in parallel mode.
$server->sql(<<~'SQL');
    CREATE TABLE big WITH (parallel_workers = 1) AS SELECT generate_series(1, 1000)::bigint AS id;
    ALTER DATABASE postgres SET snowflake.allowed_shards = 'none';
    SQL
$session = $server->session;
is(($session->submit("SET snowflake.shard = 4; SET snowflake.max_drift = '1min'; CREATE INDEX ON big (get_shard(id))")->outcome)[1],
    '', 'loading in parallel mode drops nothing');
like(($session->submit('SELECT next_id(5)')->outcome)[1], qr/42501/, "the database's list holds");
is($session->sql(q{SELECT current_shard(), current_setting('snowflake.max_drift')}), '4|1min', "and so do the session's settings");
$server->sql('ALTER DATABASE postgres RESET snowflake.allowed_shards');

for my $preload ('', 'snowflake') {
    $server->append_conf('postgresql.conf', "shared_preload_libraries = '$preload'\nsnowflake.allowed_shards = '0-9;20'");
    $server->restart;
    $session = $server->session(user => 'app');
    like(($session->submit('SELECT next_id(5)')->outcome)[1], $rejected, "a bad list in the file, preloading '$preload'");
    $server->append_conf('postgresql.conf', "snowflake.allowed_shards = '0-9,20'");
    $server->reload_for($session, 'snowflake.allowed_shards', '0-9,20');
    is($session->sql('SELECT get_shard(next_id(20))'), '20', 'is corrected by a reload');
}

my %tenant = (db => 'other', user => 'tenant');
$server->sql(q{CREATE EXTENSION snowflake; SELECT snowflake_advance(min_id('2040-01-01'), force => true)}, %tenant);
is($server->sql(q{SELECT get_ts(next_id(5))::date}, %tenant), '2040-01-01', 'an owner advances its own database');
is($server->sql(q{SELECT get_ts(next_id(5)) < now() + interval '1 minute'}), 't', 'and no other');
$server->refuses('SELECT snowflake_rewind()', qr/42501/, 'but cannot rewind', %tenant);

done_testing;
