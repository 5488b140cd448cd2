# Replacing or resetting the horizon under a running server, with the clock frozen.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;
use Snowflake::Witness;

my $server = Snowflake::Server->launch('altered', clock => '2027-01-01 00:00:00');
my $witness = Snowflake::Witness->new;
my $query = Snowflake::Witness::query();
my $recreate = 'DROP EXTENSION snowflake; CREATE EXTENSION snowflake';
my $restart = 'ALTER SEQUENCE snowflake_horizon RESTART';
my $drop = 'DROP EXTENSION snowflake CASCADE';

# Moves the frozen clock on by a minute, so that the next id needs a renewal.
my $minute = 0;
sub pass_the_horizon {
    return $server->set_clock(sprintf '2027-01-01 00:%02d:00', ++$minute);
}

# Each change is followed by ids from a connection that has relied on the old sequence.
my @changes = (
    'DROP and CREATE EXTENSION' => sub { $server->sql($recreate) },
    'a restart in the same transaction' => sub {
        $witness->check($_[0]->sql("BEGIN; $query"), 'ids before the restart');
        $witness->check($_[0]->sql("$restart; $query; COMMIT"), 'ids after it');
        $server->crash;
        $_[0] = $server->session;
    },
    'a rolled-back restart' => sub {
        $witness->check($_[0]->sql("BEGIN; $restart; SELECT snowflake_advance(next_id(5) + (5000::bigint << 23)) \\gset\n"
              . "$query; ROLLBACK"), 'ids inside the transaction');
    },
    'a rolled-back CREATE EXTENSION' => sub {
        $server->sql('DROP EXTENSION snowflake');
        $witness->check($_[0]->sql("BEGIN; CREATE EXTENSION snowflake; $query; ROLLBACK"), 'ids inside the transaction');
        $server->sql('CREATE EXTENSION snowflake');
    },
    'a new sequence that holds the same number, unflushed' => sub {
        my $value = $server->sql('SELECT last_value FROM snowflake_horizon');
        $server->sql("$recreate; SET synchronous_commit = off; SELECT setval('snowflake_horizon', $value)");
    });

$server->sql(q{ALTER SYSTEM SET wal_writer_delay = '10s'; SELECT pg_reload_conf()});
while (my ($name, $change) = splice @changes, 0, 2) {
    my $session = $server->session;

    # Start each case level with the clock, so that its ids need no renewal of their own.
    pass_the_horizon();
    $witness->draw($session, "before $name");
    $change->($session);
    $witness->draw($session, "after $name");
    $server->crash;
    $witness->draw($server, "after $name and a crash");
}

# The extension is created again and the server crashes, with no id in between.
pass_the_horizon();
$witness->draw($server, 'before the extension is made again');
$server->sql($recreate);
$server->crash;
$witness->draw($server, 'the new one starts with the horizon of the old');

# Maintenance that gives the record a new file keeps its row.
for my $command ('REFRESH MATERIALIZED VIEW', 'VACUUM FULL', 'VACUUM FREEZE') {
    pass_the_horizon();
    $witness->draw($server, "before $command");
    $server->sql("$command snowflake_internal.horizon; $restart");
    $server->crash;
    $witness->draw($server, "after $command, a reset sequence and a crash");
}
$server->sql('REFRESH MATERIALIZED VIEW snowflake_internal.horizon WITH NO DATA');
pass_the_horizon();
$witness->draw($server, 'with the record emptied');
$server->crash;
$witness->draw($server, 'the sequence alone serves');
$server->sql('REFRESH MATERIALIZED VIEW snowflake_internal.horizon');
$server->crash;
$witness->draw($server, 'and fills a blank record');
is($server->sql('SELECT limit_ms = last_value AND in_use FROM snowflake_internal.horizon, snowflake_horizon'), 't', 'which is then in use');
$server->refuses('BEGIN; ALTER MATERIALIZED VIEW snowflake_internal.horizon RENAME TO other; SELECT next_id(5)',
    qr/42P01: materialized view "snowflake_internal.horizon" does not exist/, 'a renamed record is an error');

# Ids within the horizon do not wait for DDL, nor DDL for a transaction that has drawn some.
$server->sql('CREATE TABLE t (id bigint DEFAULT next_id(5))');
my ($user, $admin) = map { $server->session } 1 .. 2;
pass_the_horizon();
$user->sql('BEGIN; INSERT INTO t DEFAULT VALUES');
$admin->sql("BEGIN; $restart");
is($server->sql('INSERT INTO t DEFAULT VALUES RETURNING get_shard(id)'), '5', 'an insert does not queue behind DDL');
is($server->sql('SELECT count(*) > 0 FROM snowflake_status'), 't', 'nor does the status');
$admin->sql('COMMIT');

# A drop locks the store before the tables, and an INSERT the other way round, so the INSERT gives way.
$admin->submit($drop);
$server->wait_until_waiting($admin, 'Lock');
pass_the_horizon();
like(($user->submit('INSERT INTO t DEFAULT VALUES; ROLLBACK')->outcome)[1], qr/55P03: .* is being dropped/, 'a renewal gives way to a drop');
unlike(($admin->outcome)[1], qr/ERROR/, 'and the drop finishes');

# An id that needs a renewal waits for other DDL, and is then covered by the new sequence.
$server->sql('CREATE EXTENSION snowflake');
$admin->sql("BEGIN; $restart");
pass_the_horizon();
$user->submit($query);
$server->wait_until_waiting($user, 'Lock');
$admin->sql('COMMIT');
$witness->check($user->rows, 'ids that waited for a restart');
$server->crash;
$witness->draw($server, 'are not repeated after a crash');
$server->stop;

# Interrupt renewals by the hundred.  Each block is a second's worth, so each needs one.
$server = Snowflake::Server->launch('interrupted', conf => [ 'fsync = on', "snowflake.burst_window = '24 d'", 'snowflake.max_drift = -1' ]);
$server->sql(<<~'SQL');
    CREATE FUNCTION renew_for_ever() RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        LOOP
            BEGIN
                PERFORM next_ids(0, 2, 'epoch=0, tick=1s, time=40, shard=0, sequence=1') FROM generate_series(1, 1000);
            EXCEPTION WHEN query_canceled THEN
            END;
        END LOOP;
    END $$;
    SQL
my $renewing = q{FROM pg_stat_activity WHERE query ~ '^SELECT renew_for_ever' AND state = 'active'};
for my $round (1 .. 5) {
    my @victims = map { $server->session->submit('SELECT renew_for_ever()') } 1 .. 2;
    $server->wait_until_running(@victims);
    $server->sql("SELECT pg_cancel_backend(pid), pg_sleep(0.001) $renewing;" x 40);
    $server->sql("SELECT pg_terminate_backend(pid, 10000) $renewing");
}
is($server->sql(q{SELECT max(last_ts) > now() + interval '1 minute' FROM snowflake_status}), 't', 'many renewals were made');
is($server->sql(q{SELECT get_ts(next_id(7)) < clock_timestamp() + interval '10 s'}),
    't', 'no interrupted renewal was taken for a restart');
my $latest = $server->sql('SELECT max(last_ts) FROM snowflake_status');
$server->crash;
is($server->sql("SELECT get_ts(next_id(7)) > '$latest'"), 't', 'and none was lost');

done_testing;
