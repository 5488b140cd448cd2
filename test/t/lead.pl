# How far ids lead the clock after restarts and advances, and what snowflake_status says of it.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;

my $baidu = q{'baidu, epoch=2026-01-01'};

# In seconds, as the call returns.
sub lead_of {
    my ($server, $layout) = @_;
    return $server->sql("SELECT extract(epoch FROM get_ts(next_id(5, $layout), $layout) - clock_timestamp())");
}

# Restarts that come faster than the reservation runs out do not pile up a lead, with any tick.
my $server = Snowflake::Server->launch('running');
for my $layout ($baidu, q{'sonyflake, tick=100ms'}, q{'sonyflake'}, q{'instagram'}) {
    my @leads;

    $server->sql("SELECT count(*) FROM next_ids(5, 2 * 8192, $baidu)") if $layout eq $baidu;
    for (1 .. 4) {
        $server->crash;
        push @leads, map { lead_of($server, $_) } $layout, q{'twitter'};
    }
    is((grep { $_ > 2 } @leads), 0, "$layout: within the burst window and one reservation") or diag("@leads");
}
$server->stop;

$server = Snowflake::Server->launch('frozen', clock => '2027-01-01 00:00:00');

sub status_foretells {
    my ($name, $lead) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return is($server->sql('SELECT max(lead) FROM snowflake_status; SELECT get_ts(next_id(5)) - now()'), "$lead\n$lead", $name);
}

is($server->sql('TABLE snowflake_status'), '', 'with no id and no lead, the status is empty');
$server->sql(q{SELECT count(*) FROM next_ids(5, 1023 - get_sequence(next_id(5)))});
status_foretells('the status shows the lead of the next id, when its tick is full', '00:00:00.001');
$server->sql(q{SELECT snowflake_advance(max_id(now() + interval '12 hours'))});
is($server->sql('SELECT shard, last_ts FROM snowflake_status'), '5|2027-01-01 00:00:00.001+00', 'last_ts stays that of the last id');
status_foretells('after an advance', '12:00:00.001');

$server->crash;
my $stored = 'SELECT * FROM snowflake_internal.horizon, snowflake_horizon';
my $before = $server->sql($stored);
is($server->sql('SET default_transaction_read_only = on; TABLE snowflake_status'), '||||12:00:00.003|0', 'with no counter, a lead has a row of its own');
is($server->sql($stored), $before, 'and looking changes nothing');
status_foretells('after a restart', '12:00:00.003');

for (1 .. 5) {
    $server->crash;
    $server->sql('SELECT next_id(5)');
}
cmp_ok(lead_of($server, q{'instagram'}), '<', 12 * 3600 + 0.1, 'restarts add little to a lead that is already large');

done_testing;
