# Asynchronous promotion and point-in-time restore, with the clock frozen or behind.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;
use Snowflake::Witness;

my $primary = Snowflake::Server->launch('primary',
    clock => '2027-01-01 00:00:00',
    init => [ allows_streaming => 1, has_archiving => 1 ]);
my $witness = Snowflake::Witness->new;
$witness->draw($primary, 'ids before the backup');
$primary->sql('CREATE DATABASE unused');
$primary->sql('CREATE EXTENSION snowflake', db => 'unused');
$primary->backup('base');

my $standby = $primary->launch_copy('standby', clock => '2026-12-31 23:00:00', conf => ['snowflake.failover_margin = 0']);
$standby->refuses('SELECT next_id(5)', qr/25006: cannot execute next_id\(\) during recovery/, 'a standby does not generate');
$standby->refuses('SELECT snowflake_advance(1)', qr/25006/, 'or advance');
my $waiting = $standby->session;
is($waiting->sql('SELECT count(*), get_shard(5120) FROM snowflake_status'), '0|5', 'but decodes, and has no counters');

$primary->set_clock('2027-01-01 00:01:00');
$witness->draw($primary, 'ids before the restore point');
$primary->sql(q{SELECT pg_create_restore_point('point')});

# The restores below lose all that follows.
$primary->set_clock('2027-01-01 00:01:04');
$witness->draw($primary, 'ids after it');
my $lost = $witness->copy;
my $lost_unused = Snowflake::Witness->new;
$lost_unused->draw($primary, "a database's first ids", db => 'unused');

$primary->set_clock('2027-01-01 00:02:00');
my $uncommitted = $primary->session;
$uncommitted->sql('BEGIN');
$witness->draw($uncommitted, 'ids in an open transaction');
$primary->wait_for_catchup($standby, 'flush', $primary->lsn('flush'));

my $segment = $primary->sql('SELECT pg_walfile_name(pg_switch_wal())');
$primary->wait_until("last_archived_wal >= '$segment' FROM pg_stat_archiver");
$primary->stop('immediate');

my $next_ts = 'SELECT get_ts(next_id(6))';
$standby->promote;
is($waiting->sql($next_ts), '2027-01-01 00:02:01.001+00', 'with no margin, ids go on from the stored horizon');
$witness->draw($waiting, 'after promotion, in a connection from before it');
$standby->crash;
$witness->draw($standby, 'and after a crash of the new primary');
is($standby->sql(q{SET snowflake.failover_margin = '1h'; SELECT get_ts(next_id(6)) < '2027-01-01 00:03'}), 't', 'a margin that is set later does not apply');
$standby->stop;

sub restore {
    my ($name, $clock) = @_;
    my $server = $primary->launch_copy($name,
        clock => $clock,
        init => [ has_restoring => 1, standby => 0 ],
        conf => [ "recovery_target_name = 'point'", 'recovery_target_action = promote', 'recovery_target_timeline = current',
            'archive_mode = off', 'snowflake.max_drift = 0' ]);

    $server->wait_until('NOT pg_is_in_recovery()');
    return $server;
}

# The stored horizon is 00:01:01.
my $restored = restore('ahead', '2027-01-01 00:01:03');
$restored->crash;
$restored->sql('SELECT snowflake_advance(1), snowflake_rewind()');
$restored->set_clock('2200-01-01 00:00:00');
$restored->refuses($next_ts, qr/22008/, 'a clock outside the layout is no base for the margin');
$restored->set_clock('2027-01-01 00:01:03');
is($restored->sql('SELECT lead FROM snowflake_status'), '00:00:05.001', 'the status shows a margin that is still to come');
is($restored->sql($next_ts), '2027-01-01 00:01:08.001+00', 'the margin follows the clock, and outlasts a crash before the first id');
$lost->copy->draw($restored, 'lost ids do not come again, and max_drift does not refuse');
$lost_unused->draw($restored, 'nor in a database whose every id was lost', db => 'unused');
$restored->crash;
is($restored->sql(q{SELECT get_ts(next_id(6)) < '2027-01-01 00:01:11'}), 't', 'a crash neither adds the margin again, nor ends the excuse');
is($restored->log_count(qr/snowflake: the clock is/), 0, 'and the clock is not blamed');

$restored->set_clock('2027-01-01 00:01:20');
is($restored->sql($next_ts), '2027-01-01 00:01:20+00', 'the clock catches up');
$restored->set_clock('2027-01-01 00:01:19');
$restored->refuses($next_ts, qr/55000: the next id would lead the clock by 1000 ms/, 'and max_drift counts in full again');

# The next timeline has a margin of its own.
$restored->backup('base');
my $third = $restored->launch_copy('third',
    clock => '2027-01-01 00:02:00',
    conf => [ "recovery_target_name = ''", "snowflake.failover_margin = '1min'" ]);
$third->promote;
is($third->sql($next_ts), '2027-01-01 00:03:00.001+00', 'a second failover takes the margin again, as it is set');
$third->sql('CREATE DATABASE later');
is($third->sql("CREATE EXTENSION snowflake; $next_ts", db => 'later'), '2027-01-01 00:02:00+00', 'an extension made since has none');
$_->stop for $third, $restored;

$restored = restore('behind', '2027-01-01 00:00:00');
$restored->refuses($next_ts, qr/55000: the next id would lead the clock/, 'max_drift still refuses a clock that is far behind');
is($restored->sql("SET snowflake.max_drift = -1; $next_ts"), '2027-01-01 00:01:06.001+00', 'there the margin follows the stored horizon');
$lost->draw($restored, 'and lost ids do not come again', options => '-c snowflake.max_drift=-1');

done_testing;
