# examples/leased_ids.mjs, with default settings, across two failovers that each lose its lease.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Manual;
use Snowflake::Server;

my $server = Snowflake::Server->launch('first', bare => 1, clock => '2027-01-01 00:00:00', init => [ allows_streaming => 1 ]);
$server->sql(Snowflake::Manual::set_up() . q{SELECT snowflake.snowflake_claim('0')});

sub use_a_span {
    local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER)} = ($server->host, $server->port, 'postgres', $server->sql('SELECT user'));
    return split q{ }, (run_command([ 'node', 'test/clients/leases/one_span.js' ]))[0];
}

$server->backup('base');
my (undef, $last_id, $sequences) = use_a_span();
cmp_ok($sequences, '>', 400, 'each millisecond starts at a random sequence');

for my $name (qw(second third)) {
    $server->stop('immediate');
    $server = $server->launch_copy($name, clock => '2027-01-01 00:00:00');
    $server->promote;
    $server->backup('base');

    my ($first_id, $next_last_id) = use_a_span();
    is($server->sql("SELECT get_shard($last_id), get_shard($first_id), $first_id > $last_id"),
        '500|500|t', "the holder on the $name server starts after the lost lease");
    $last_id = $next_last_id;
}

done_testing;
