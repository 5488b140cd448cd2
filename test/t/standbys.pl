# Synchronous standbys, with the clocks frozen and no failover margin.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;
use Snowflake::Witness;

my $primary = Snowflake::Server->launch('primary',
    clock => '2027-01-01 00:00:00',
    init => [ allows_streaming => 1 ],
    conf => [ 'snowflake.failover_margin = 0', 'snowflake.max_drift = -1', 'wal_sender_timeout = 0', 'wal_receiver_timeout = 0',
        'wal_receiver_status_interval = 1h', 'wal_retrieve_retry_interval = 1ms' ]);
my $witness = Snowflake::Witness->new;
my $query = Snowflake::Witness::query();
$primary->backup('base');
my ($one, $two) = map { $primary->launch_copy($_, clock => '-1d') } qw(one two);
my $user = $primary->session;
my $event = $primary->pg_version >= 17 ? 'SnowflakeStandby' : 'Extension';
my ($now, %stalled) = (0);

END { kill 'CONT', values %stalled }

sub move_clock {
    $now += shift;
    return $primary->set_clock(sprintf '2027-01-01 00:%02d:%06.3f', $now / 60, $now - 60 * int $now / 60);
}

# Nothing more reaches the standby, not even its socket.
sub stall {
    my ($name) = @_;
    return kill 'STOP', $stalled{$name} = $primary->sql("SELECT pid FROM pg_stat_replication WHERE application_name = '$name'");
}

sub resume {
    my ($name) = @_;
    return kill 'CONT', delete $stalled{$name};
}

sub require_standbys {
    my ($list, $count) = @_;

    $primary->sql("ALTER SYSTEM SET synchronous_standby_names = '$list'");
    $primary->reload_for($user, 'synchronous_standby_names', $list);
    $primary->sql('CHECKPOINT');    # the checkpointer tells the other processes
    return $primary->wait_until("count(*) = $count FROM pg_stat_replication WHERE state = 'streaming' AND sync_state <> 'async'");
}

# Whether the statement, which is left running, comes to wait for the standbys.
sub waits {
    my ($session, $sql) = @_;
    my $activity = 'FROM pg_stat_activity WHERE pid = ' . $session->pid;
    my $mark = 'm' . int rand 1e9;

    $session->submit("/* $mark */ $sql");
    $primary->wait_until("query ~ '$mark' AND (state ~ 'idle' OR wait_event = '$event') $activity");
    return $primary->sql("SELECT state = 'active' $activity") eq 't';
}

sub interrupt {
    my ($session) = @_;
    return $primary->sql('SELECT pg_cancel_backend(' . $session->pid . ')');
}

# The standbys have had the horizon since before they counted, and have nothing to report.
$witness->draw($user, 'ids before the standbys are synchronous');
$primary->wait_for_catchup($_, 'flush', $primary->lsn('flush')) for $one, $two;
require_standbys('FIRST 1 (one, two)', 2);
like($user->sql('SELECT next_id(5)'), qr/^\d+$/, 'and straight after');

stall('one');
$witness->draw($user, 'a stalled standby holds up no id under the horizon that it has');
move_clock(0.9);
ok(!waits($user, 'SELECT next_id(5)'), 'nor an early renewal');
$user->rows;
is($user->sql('SELECT to_timestamp(last_value / 1000.0) FROM snowflake_horizon'), '2027-01-01 00:00:01.9+00', 'which is made');
move_clock(0.2);
my $other = $primary->session;
ok(waits($user, 'SELECT next_id(5)'), 'past that horizon a bare SELECT waits, though the first standby is not the only one');
ok(waits($other, 'SELECT next_ids(6, 10)'), 'and so does one that did not renew');
resume('one');
like($user->rows . "\n" . $other->rows, qr/\A(?:\d+\n){10}\d+\z/, 'until the standby goes on');

stall('one');
for my $level (qw(off local remote_write on remote_apply)) {
    my $should = $level !~ /off|local/;

    move_clock(10);
    $user->sql("SET synchronous_commit = $level");
    is(waits($user, 'SELECT next_id(5)'), $should, "synchronous_commit = $level " . ($should ? 'waits' : 'does not wait'));
    next if !$should;
    interrupt($user);
    like(join('|', $user->outcome), qr/\A[|]ERROR: +57014/, 'a cancel is an error, and gives no id');
}
continue { $user->outcome }

# In one millisecond, and under one horizon.
$user->sql('SET synchronous_commit = local; SELECT next_id(5); RESET synchronous_commit');
ok(waits($user, 'SELECT next_id(5)'), 'an id that did not wait is no precedent');
$primary->sql('SELECT pg_terminate_backend(' . $user->pid . ')');
like(join('|', $user->outcome), qr/\A[|]FATAL: +57P01/, 'a waiting call can be terminated');
$user = $primary->session;

# Timeouts need a running clock.  This one is in 2026, and so behind the frozen one.
$primary->set_clock(1_780_000_000 - time);
$primary->refuses(q{SET statement_timeout = '200ms'; SELECT next_id(5)}, qr/57014: .* statement timeout/, 'or timed out');
move_clock(10);

ok(waits($user, q{SELECT snowflake_advance(min_id(now() + interval '2 s'))}), 'an advance waits too');
ok(waits($other, $query), 'beside other calls');
kill 'TERM', $stalled{one};
$one->stop('immediate');
resume('one');
is(($user->outcome)[1], '', 'when the first standby goes, the second takes its place');
$witness->check($other->rows, 'for every waiter');

$two->stop;
move_clock(10);
ok(waits($user, $query), 'with no standby at all, a call waits');
$one->start;
$witness->check($user->rows, 'until one returns');
$two->start;

require_standbys('ANY 1 (one, two)', 2);
stall('one');
move_clock(10);
$witness->draw($user, 'ANY 1 needs only one of the two');
resume('one');
require_standbys('ANY 2 (one, two)', 2);
stall('two');
move_clock(10);
ok(waits($user, $query), 'ANY 2 needs both');
$primary->sql(q{ALTER SYSTEM SET synchronous_standby_names = ''; SELECT pg_reload_conf()});
$witness->check($user->rows, 'making them asynchronous ends the wait');
resume('two');
$two->stop;

# A statement that began before, and whose settings stay as they were.
stall('one');
move_clock(10);
$other->sql('SELECT pg_advisory_lock(1)');
$user->submit(<<~'SQL');
    SELECT current_setting('work_mem'), next_id(5) > 0, pg_advisory_xact_lock(1), next_id(5) > 0, current_setting('work_mem'),
        current_setting('synchronous_standby_names')
    SQL
$primary->wait_until_waiting($user, 'Lock');
$primary->sql(q{ALTER SYSTEM SET synchronous_standby_names = 'one'; ALTER SYSTEM SET work_mem = '5MB'});
$primary->reload_for($other, 'work_mem', '5MB');
$primary->sql('CHECKPOINT');
$other->sql('SELECT pg_advisory_unlock(1)');
$primary->wait_until("state ~ 'idle' OR wait_event = '$event' FROM pg_stat_activity WHERE pid = " . $user->pid);
is($primary->sql('SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $user->pid), $event, 'a running statement waits for a standby that has become required');
resume('one');
is($user->rows, '4MB|t||t|4MB|', 'and the configuration is not reloaded under it');

# A standby that missed a rewind could make it again, into the same span.
require_standbys('one', 1);
$other->sql('SET synchronous_commit = local');
$primary->set_clock('2028-01-01 00:00:00');
$user->sql('SELECT next_id(9)');
move_clock(10);
stall('one');
$other->sql('SELECT snowflake_rewind()');
ok(waits($user, 'SELECT next_id(9)'), 'no id is given out after a rewind that the standby lacks');
resume('one');
$user->rows;

# Standbys that are always 3 s behind, while a session that does not wait makes the renewals.
my $waits = 0;
move_clock(10);
$user->sql('SELECT snowflake_advance(1)');
for (1 .. 6) {
    stall('one');
    $other->sql('SELECT next_id(5)');
    my $waited = waits($user, 'SELECT next_id(5)');
    $waits += $waited;
    move_clock($waited ? 3 : 1);
    $other->sql('SELECT next_id(5)');
    resume('one');
    $user->rows;
    move_clock(2) if $waited;
}
is($waits, 3, 'behind a lagging standby, the horizon soon reaches far enough for ids to flow');
$primary->crash;
$user = $primary->session;
is($user->sql(q{SET snowflake.max_drift = '2s'; SELECT get_ts(next_id(5)) > now() + interval '3 s'; RESET ALL}),
    't', 'the lead that this leaves after a restart does not count against max_drift');

# The primary dies while calls wait.  The standby's clock is far behind.
move_clock(60);
$witness->draw($user, 'a bare SELECT before the failover');
move_clock(10);
$witness->check($user->sql("BEGIN; $query; ROLLBACK"), 'a rolled-back transaction');
stall('one');
move_clock(10);
my @last_calls = map { $primary->session } 1 .. 2;
waits($_, $query) for @last_calls;
kill 'KILL', delete $stalled{one};
$one->promote;
$primary->stop('immediate');
$witness->check($_, 'a call that the standby never heard of') for grep { length } map { ($_->outcome)[0] } @last_calls;
$witness->draw($one, 'no id that a client has seen comes again');

done_testing;
