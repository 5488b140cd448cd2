# The spans of a shard's leases stay apart, whatever the clock and the server do.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('lessor',
    bare => 1,
    clock => '2027-01-01 12:00:00',
    init => [ allows_streaming => 1 ],
    conf => [ 'synchronous_commit = off', 'wal_writer_delay = 10s', 'default_transaction_isolation = serializable' ]);
my %app = (db => 'app', user => 'app');

$server->sql('CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN; CREATE DATABASE app OWNER owner');
$server->sql(<<~'SQL', db => 'app', user => 'owner');
    CREATE EXTENSION snowflake;
    GRANT EXECUTE ON PROCEDURE snowflake_lease, snowflake_renew_lease, snowflake_end_lease TO app;
    SELECT next_id(1);
    SELECT snowflake_claim('0');
    SQL

# Times are those of one day, in and out.
sub call {
    my ($call) = @_;
    my ($rows, $error) = $server->attempt('CALL snowflake_' . $call =~ s/(\d\d:[\d:.]+)/'2027-01-01 $1'/gr, %app);

    return ($error =~ /ERROR: +(\w+)/)[0] // $rows =~ s/2027-01-01 |[+]00//gr;
}

sub at {
    my ($time) = @_;
    return $server->set_clock("2027-01-01 $time");
}

is(call(q{lease('1', '1 min')}), '1|12:00:01.001|12:01:01.001', "a span starts past the database's own ids");
$server->crash;
is(call(q{lease('1', '1 min')}), '53400', 'a lease outlasts a crash');

at('12:00:30');
is(call(q{renew_lease(1, 12:00:01.001, '1 min')}), '12:01:30', 'a renewal counts from now');
$server->crash;
at('12:01:29.999');
is(call(q{lease('1', '1 min')}), '53400', 'and outlasts a crash too');
at('12:02:00');
is(call(q{renew_lease(1, 12:00:01.001, '1 min')}), '12:03:00', 'a lease that ran out is renewed if nobody has taken its shard');

at('12:03:00');
is(call(q{lease('1', '1 min')}), '1|12:03:00|12:04:00', 'but someone may');
is(call(q{renew_lease(1, 12:00:01.001, '1 min')}), '55000', 'and then it is lost');

at('11:00:00');
is(call(q{renew_lease(1, 12:03:00, '1 min')}), '12:04:00', 'a clock that steps back shortens nothing');
is(call(q{end_lease(1, 12:03:00, 12:03:10)}), '', 'the lease ends');
$server->crash;
is(call(q{lease('1', '1 min')}), '1|12:03:10.001|12:04:10.001', 'and the next starts after its last id');
at('11:01:00');
is(call(q{lease('1', '1 min')}), '1|12:04:10.001|12:05:10.001', 'a span that is ahead of the clock runs out in its duration all the same');

at('12:06:00');
$server->sql(q{SELECT snowflake_claim('1'); SELECT next_id(1); CALL snowflake_release('1')}, db => 'app');
is(call(q{renew_lease(1, 12:04:10.001, '1 min')}), '55000', 'no lease reaches across a time in which the database held the shard');

# The index holds a lease up between choosing its span and storing it.
$server->sql('CREATE DATABASE unclaimed');
my ($blocker, $caller) = map { $server->session(db => 'unclaimed') } 1 .. 2;
$blocker->sql('CREATE EXTENSION snowflake');
$blocker->sql('BEGIN; CREATE INDEX ON snowflake_internal.leases (shard)');
$caller->submit(<<~'SQL');
    DO $$
    DECLARE
        shard integer;
        valid_from timestamptz;
        valid_until timestamptz;
    BEGIN
        PERFORM snowflake_claim('0');
        CALL snowflake_lease('1', '1 min', shard, valid_from, valid_until);
    END $$
    SQL
$server->wait_until(q{count(*) = 1 FROM pg_locks WHERE NOT granted AND mode = 'RowExclusiveLock'});
$server->refuses('SELECT next_id(1)', qr/42501: this database has not claimed shard 1/,
    "a caller's own claim binds everyone before a span is chosen", db => 'unclaimed');
$blocker->sql('ROLLBACK');
$caller->rows;

# A job that refreshes every materialized view, under a snapshot from before all that they hold.
for my $level ('REPEATABLE READ', 'SERIALIZABLE') {
    my %refreshed = $server->new_database($level =~ tr/ /_/r);
    my $job = $server->session(%refreshed);
    my $stored = join ';', map {"TABLE snowflake_internal.$_"} qw(horizon claims leases);

    $job->sql("BEGIN ISOLATION LEVEL $level; SELECT 1");
    $server->sql(q{CREATE EXTENSION snowflake; SELECT next_id(7); CALL snowflake_release('7-8'); CALL snowflake_lease('8', '1 min')},
        %refreshed);
    my $before = $server->sql($stored, %refreshed);
    $job->sql(join '', map({"REFRESH MATERIALIZED VIEW snowflake_internal.$_;"} qw(horizon claims leases)), 'COMMIT');
    is($server->sql($stored, %refreshed), $before, "a refresh under $level undoes nothing");
}
$server->refuses("SELECT snowflake_internal.latest_rows(NULL::$_->[0])", qr/$_->[1]/, "what serves a refresh does not read $_->[0]", %app)
  for [ 'snowflake_internal.leases', 42501 ], [ 'pg_authid', '42P01' ], [ 'integer', 42809 ];

# Eight clients on a pool of a million shards.  None may fail, as under a serialization conflict.
my $reader = $server->session(%app);
$reader->sql('BEGIN; TABLE snowflake_shards');
my $script = $server->basedir . '/script';
append_to_file($script, <<~'SQL');
    CALL snowflake_lease('1000-1000000', '30 s') \gset
    CALL snowflake_renew_lease(:shard, ':valid_from', '1 min');
    CALL snowflake_end_lease(:shard, ':valid_from', ':valid_from');
    SQL
command_like([ qw(pgbench -n -c 8 -t 250 -f), $script, $server->connection(%app) ], qr{processed: 2000/2000}, '2,000 leases are taken');
is($server->sql(q{SELECT count(*) <= 8, pg_total_relation_size('snowflake_internal.leases') = 8192 FROM snowflake_internal.leases WHERE shard >= 1000}, db => 'app'),
    't|t', 'and fit on one page, without VACUUM and behind an old snapshot');

# Holders that use up their spans at once get no further than a standby would reckon with.
at('12:30:00');
is(call(q{lease('4', '1 min')}) . call('end_lease(4, 12:30:00, 12:30:59.999)'), '4|12:30:00|12:31:00', 'a span is used up');
is(call(q{lease('4', '1 min')}), '4|12:31:00|12:31:05', 'the next is cut short');
is(call(q{renew_lease(4, 12:31:00, '1 min')}), '12:31:05', 'as is its renewal');
is(call('end_lease(4, 12:31:00, 12:31:04.999)') . call(q{lease('4', '1 min')}), '53400', 'and then the shard must wait for the clock');

# Stops the server, and promotes a copy of its backup, with the clock at this time.
sub fail_over {
    my ($name, $time) = @_;

    $server->stop('immediate');
    $server = $server->launch_copy($name, clock => "2027-01-01 $time");
    return $server->promote;
}

# A failover loses the last lease of shards 1 and 2, a renewal of shards 3 and 5, and the first lease of other databases.
my %others = map { $_ => { $server->new_database($_) } } qw(leasing claiming handing generating unreleased);
$server->sql('CREATE EXTENSION snowflake; SELECT next_id(9)', %{$_}) for values %others;
$server->sql(q{CALL snowflake_release('1')}, %{ $others{$_} }) for qw(leasing claiming handing generating);
at('13:00:00');
is(call(q{lease('2', '1 s')}), '2|13:00:00|13:00:01', 'before a backup');
call("lease('$_', '30 s')") for 3, 5;
$server->backup('base');
at('13:00:01');
is(call("lease('$_', '1 min')"), "$_|13:00:01|13:01:01", "and shard $_ after it") for 1, 2;
is(call("renew_lease($_, 13:00:00, '1 min')"), '13:01:01', "a renewal of shard $_") for 3, 5;
$server->sql(q{CALL snowflake_release('1'); CALL snowflake_lease('1', '1 min')}, %{$_}) for values %others;

fail_over('promoted', '13:00:00');
$server->refuses("SET snowflake.failover_margin = 'soon'; $_", qr/ERROR: +55000: the value "soon" for snowflake[.]failover_margin was rejected/,
    "a rejected margin is not taken for none by $_", db => 'app')
  for q{CALL snowflake_lease('1', '1 min')}, q{CALL snowflake_renew_lease(2, '2027-01-01 13:00Z', '1 min')}, q{CALL snowflake_hand_over('1')};
is(call(q{renew_lease(2, 13:00:00, '1 min')}), '55000', 'after a failover, a lease that may have been followed by a lost one is over');
is(call(q{renew_lease(3, 13:00:00, '1 min')}), '13:01:05', 'a longer one goes on');
is(call('end_lease(5, 13:00:00, 13:01:00)'), '', 'or ends within a renewal that was lost');
$server->crash;
is(call(q{lease('1', '1 min')}), '1|13:01:10.001|13:02:10.001', 'a new one starts after any that was lost');
is($server->sql($_->[1], %{ $others{ $_->[0] } }) =~ s/.*2027-01-01 (\S+)[+]00.*?\z/$1/sr, $_->[2], "$_->[0]: comes after a first lease that was lost")
  for [ leasing => q{CALL snowflake_lease('1', '1 ms')}, '13:01:10.002' ],
  [ unreleased => q{CALL snowflake_release('1'); CALL snowflake_lease('1', '1 ms')}, '13:01:10.002' ],
  [ claiming => q{SELECT snowflake_claim('1', force => true); SELECT get_ts(next_id(1))}, '13:01:10.001' ],
  [ handing => q{CALL snowflake_hand_over('1')}, '13:01:10' ];

is($server->sql('SELECT get_ts(next_id(9))', %{ $others{generating} }), '2027-01-01 13:00:05.001+00', "the database's own ids skip only the margin");
at('13:02:00');

# The next standby has heard of two new timelines, and of nothing that was done on the first.
$server->start_new_timeline;
$server->backup('base');
is(call(q{lease('6', '1 min')}), '6|13:03:10.001|13:04:10.001', 'a lease just after a failover');
fail_over('promoted_again', '13:02:00');
is(call(q{lease('6', '1 min')}), '6|13:04:20.001|13:05:20.001', 'is not given again after a second');

at('14:00:00');
call(q{lease('7', '1 min')});
$server->sql(join('', map {"REFRESH MATERIALIZED VIEW snowflake_internal.leases $_;"} 'WITH NO DATA', ''), db => 'app');
is(call(q{lease('7', '1 min')}), '7|14:01:05.001|14:02:05.001', 'nor is one whose view was emptied');

done_testing;
