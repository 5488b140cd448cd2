# A clock that ran far ahead gives neither wrong times nor repeats.  It is frozen, so each instant can come twice.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Installation;
use Snowflake::Server;

my $server = Snowflake::Server->launch('primary', clock => '2027-01-01 00:00:00', init => [ allows_streaming => 1 ]);
my $refused = qr/55000: the next id would lead the clock/;
my $needs_force = qr/55000: no time between the clock and .* is known to be unused.*force => true/s;
my $health = q{SELECT severity FROM snowflake_health WHERE subject = 'generator'};
my ($db, %used);

sub use_database {
    ($db, %used) = @_;
    return $server->sql("CREATE DATABASE $db;\n\\c $db\nCREATE EXTENSION snowflake");
}

sub sql {
    my ($sql) = @_;
    return $server->sql($sql, db => $db);
}

sub refuses {
    my @arguments = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return $server->refuses(@arguments, db => $db);
}

# At that time, ids must be in ticks that are new for their shard, and lead by no more than so many seconds.
sub draw_at {
    my ($time, $most_s, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;

    $server->set_clock($time =~ /:/ ? $time : "$time 00:00:00");
    my @ticks = split /\n/, sql(<<~'SQL');
        SELECT DISTINCT shard, layout::text, get_ts(id, layout), extract(epoch FROM get_ts(id, layout) - now())
        FROM (VALUES (5, 'instagram'::snowflake_layout, 3000), (6, 'instagram', 1), (5, 'baidu, epoch=2026-01-01', 1)) v (shard, layout, n),
            next_ids(shard, n, layout) id
        SQL
    return is(join("\n", grep { /(.*)[|](.*)/ && ($used{$1}++ || $2 > $most_s) } @ticks), '', $name);
}

sub rewind_at {
    my ($day) = @_;
    $server->set_clock("$day 00:00:00");
    return sql('SELECT snowflake_rewind()');
}

sub restore_as {
    my ($name) = @_;
    my $file = $server->dump_database($db);

    $server->sql('CREATE DATABASE ' . ($db = $name));
    return sql("\\i $file");
}

my $set_all = q{SELECT setval(format('%I.%I', schemaname, sequencename), last_value + 1000000) FROM pg_sequences};
my %faults = (
    crash => sub { $server->crash },
    restore => sub { restore_as("${db}_restored") },
    setval => sub { sql($set_all); $server->crash },
    refresh => sub {
        my $job = $server->session(db => $db);

        $job->sql('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
        $server->attempt(q{SELECT next_id(7)}, db => $db);
        $job->sql(join('', map {"REFRESH MATERIALIZED VIEW snowflake_internal.$_;"} qw(horizon spans)) . 'COMMIT');
        $server->crash;
    },
    timeline => sub { $server->start_new_timeline });

# Each fault strikes before the rewind, and again after it.
for my $name (sort keys %faults) {
    use_database("after_$name");
    draw_at('2027-01-01', 1, "$name: the right clock");
    draw_at('2028-01-01', 1, "$name: a year ahead");
    $server->set_clock('2027-01-02 00:00:00');
    $faults{$name}->();
    refuses('SELECT next_id(9)', $refused, "$name: the lead is refused, for any shard");
    is(sql($health), 'error', "$name: and reported");
    rewind_at('2027-01-02');
    draw_at('2027-01-02', 15, "$name: a rewind returns to the clock");
    $faults{$name}->();
    draw_at('2027-01-02', 25, "$name: and stays there");
    draw_at('2027-12-31 23:59:50', 1, "$name: ids follow the clock through the unused span");
    draw_at('2028-01-01', 80, "$name: and skip what was used, or leased by a lost primary");
}

use_database('repeated');
draw_at($_, 1, "a clock that reads $_") for qw(2027-01-01 2028-01-01 2030-01-01);
rewind_at('2027-01-02');
for my $day (3 .. 8) {
    draw_at("2028-01-0$day", 1, 'it jumps again');
    rewind_at("2027-01-0$day");
    draw_at("2027-01-0$day", 10, 'and ids return again');
}
draw_at('2027-06-01', 1, 'a jump within the unused span');
rewind_at('2027-01-09');
draw_at($_, 10, "and $_ comes at last") for qw(2027-01-09 2027-06-01);
$server->set_clock('2028-01-01 00:00:00');
is(sql(q{SELECT min(lead) > '6 days' FROM snowflake_status}), 't', 'a span that was forgotten counts as used, and the skip is foreseen');
draw_at('2028-01-01', 9 * 86_400, 'a skip of days is no reason to refuse ids');
$server->crash;
draw_at('2028-01-01', 9 * 86_400, 'nor after a crash');
$server->set_clock('2027-12-01 00:00:00');
$server->crash;
refuses('SELECT next_id(5)', $refused, 'but a lead beyond the skip is');
my ($accept) = ($server->attempt('SELECT next_id(5)', db => $db))[1] =~ /To keep the lead, run (.*)[.]$/m;
sql($accept);
draw_at('2027-12-01', 40 * 86_400, 'the hint accepts that lead');
draw_at('2030-01-01', 10, 'and the last jump is skipped too');

use_database('idle');
draw_at('2027-01-01', 1, 'before a jump');
draw_at("2028-01-01 0$_:00:00", 1, 'a wrong clock with pauses') for 0 .. 6;
rewind_at('2027-01-02');
draw_at('2027-01-02', 10, 'the pauses do not push the jump out');
is(sql(q{CALL snowflake_release('5') \gset} . "\nSELECT :'handover'::timestamptz > '2028-01-01 06:00'"), 't', 'a handover covers the ids ahead');
sql($set_all);
restore_as('spoiled');
refuses(q{SELECT snowflake_claim('5', force => true); SELECT next_id(5)}, $refused, 'a dump of sequences that a tool has changed');
refuses('SELECT snowflake_rewind()', $needs_force, 'has no span');

use_database('leased');
draw_at($_, 1, "a pool's shard has ids at $_") for qw(2027-01-01 2028-01-01);
$server->set_clock('2027-01-02 00:00:00');
sql(q{CALL snowflake_release('5')});
my $lease = q{CALL snowflake_lease('5', '30 s')};
refuses($lease, $refused, 'a lease is refused as an id is');
rewind_at('2027-01-02');
my ($from) = sql($lease) =~ /[|](2027-01-02 00:00:\S+?)[|]/;
ok($from, 'and follows the clock after a rewind');
my $renewal = "CALL snowflake_renew_lease(5, '$from', '30 s')";
$server->set_clock('2027-12-31 23:59:45');
refuses($renewal, qr/55000: .*before a rewind/s, 'it does not grow into the used time');
$server->set_clock('2028-01-01 00:00:00');
sql('SELECT next_id(6)');
refuses($renewal, qr/55000: .*before a rewind/s, 'nor across it');
like(sql($lease), qr/^5[|]2028-01-01 00:00:0[2-9]/, 'the next starts after it');

use_database('only_leased');
$server->set_clock('2027-01-01 00:00:00');
sql("CALL snowflake_release('5'); $lease");
$server->set_clock('2028-01-01 00:00:00');
refuses(q{CALL snowflake_renew_lease(5, '2027-01-01Z', '30 s')}, qr/55000: .*over an hour ago/s, 'no lease grows across a jump');
like(sql($lease), qr/^5[|]2028-01-01 00:00:00[+]/, 'a new one has the wrong time');
$server->set_clock('2027-01-01 00:00:10');
refuses($lease, $refused, 'which stops leases, though no id was drawn');
sql('SELECT snowflake_rewind()');
refuses(q{CALL snowflake_renew_lease(5, '2028-01-01Z', '30 s')}, qr/55000: there is no lease/, 'a rewind ends it');
$server->set_clock('2027-01-01 00:01:00');
like(sql($lease), qr/^5[|]2027-01-01 00:01:20[+]/, 'and frees its shard, after any span from before the jump');
$server->set_clock('2028-01-01 00:00:00');
like(sql($lease), qr/^5[|]2028-01-01 00:00:30[.]/, 'its own span is not given again');

use_database('failed_over');
draw_at($_, 1, "before a failover, at $_") for qw(2027-01-01 2028-01-01);
sql(q{CALL snowflake_release('7')});
$server->set_clock('2027-01-02 00:00:00');
$server->start_new_timeline;
$lease =~ tr/5/7/;
refuses($lease, $refused, 'the floor under leases is now a year ahead');
sql('SELECT snowflake_rewind()');
like(sql($lease), qr/^7[|]2027-01-02 00:01:10[.]/, 'a rewind brings it back');
$server->set_clock('2027-01-02 00:05:00');
$server->start_new_timeline;
sql(q{CALL snowflake_release('8'); SELECT snowflake_claim('8', after => now())});
is(sql("SELECT get_ts(next_id(8)) > now() + interval '1 min'; $health"), 't', 'the lead of a claim after a failover is no finding');

use_database('chosen');
draw_at('2027-01-01', 1, 'before a forced advance');
sql(q{SELECT snowflake_advance(max_id('2027-03-01'), force => true)});
draw_at('2027-01-01', 60 * 86_400, 'a chosen lead is not refused');
restore_as('chosen_restored');
draw_at('2027-01-01', 60 * 86_400, 'nor after a restore');
refuses('SELECT snowflake_rewind()', $needs_force, 'imported ids may lie anywhere in it');
draw_at('2028-01-01', 1, 'a jump on top of it');
$server->set_clock('2027-01-02 00:00:00');
refuses('SELECT next_id(5)', $refused, 'is refused');
rewind_at('2027-01-02');
draw_at('2027-01-02', 60 * 86_400, 'and a rewind returns to the chosen lead');
refuses('SELECT snowflake_rewind(force => true)', qr/WARNING: .* to 2028-01-01 .* may be issued again/, 'force warns');
draw_at('2027-01-02', 10, 'and returns to the clock');
$server->stop;

SKIP: {
    skip $_, 1 for Snowflake::Installation::lacks('1.1') || ();
    my $installation = Snowflake::Installation->new->install('1.1');

    $server = $installation->launch('old', clock => '2028-01-01 00:00:00');
    ($db, %used) = ('postgres');
    draw_at('2028-01-01', 1, 'release 1.1 under a wrong clock');
    sql('CREATE VIEW button AS SELECT snowflake_rewind() IS NULL');
    my $dump = $server->dump_database($db);

    $installation->install('current');
    $server->set_clock('2027-01-01 00:00:00');
    $server->restart;
    draw_at('2027-01-01', 366 * 86_400, 'its lead is not refused before the update');
    sql('ALTER EXTENSION snowflake UPDATE');
    $server->crash;
    draw_at('2027-01-01', 366 * 86_400, 'nor after it');
    refuses('TABLE button', $needs_force, 'but nothing in it is known to be unused');

    $server->sql('CREATE DATABASE ' . ($db = 'restored'));
    like(sql("\\i $dump\nSELECT public.get_ts(public.next_id(5))"), qr/^2028-01-01/m, 'nor is the lead that its dump brings');
}

done_testing;
