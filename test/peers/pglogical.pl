# pglogical replicates snowflake_horizon with every other sequence.  The clocks are frozen.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Server;
use Snowflake::Witness;

my %hour = (early => '00', late => '01');
my (%server, %witness);

for my $name (sort keys %hour) {
    my $server = $server{$name} = Snowflake::Server->launch($name,
        clock => "2027-01-01 $hour{$name}:00:00",
        init => [ allows_streaming => 'logical' ],
        conf => [ 'shared_preload_libraries = pglogical', 'max_worker_processes = 16' ]);

    ($witness{$name} = Snowflake::Witness->new)->draw($server, "$name: its own ids");
    $server->sql(<<~"SQL");
        SELECT 'ALTER SYSTEM SET output_plugin_libraries = pglogical_output', 'SELECT pg_reload_conf()'
        FROM pg_settings WHERE name = 'output_plugin_libraries' \\gexec
        CREATE EXTENSION pglogical;
        SELECT pglogical.create_node('$name', \$\$@{[ $server->connection ]}\$\$);
        SELECT pglogical.replication_set_add_all_sequences('default', '{public}');
        SQL
}

$server{early}->sql('CREATE ROLE monitor LOGIN');
my ($remedy) = $server{early}->sql('TABLE snowflake_health', user => 'monitor') =~ /\Awarning[|]public.snowflake_horizon[|].*replication set.*[|]Run (.*) for that set/;
is($server{early}->sql("BEGIN; $remedy FROM pglogical.replication_set WHERE set_name = 'default'; SELECT count(*) FROM snowflake_health; ROLLBACK"),
    "t\n0", 'snowflake_health reports the sequence to any role, and its hint mends that');

sub subscribe {
    my ($from, $to) = @_;

    $server{$to}->sql("SELECT pglogical.create_subscription('from_$from', \$\$@{[ $server{$from}->connection ]}\$\$, "
          . "synchronize_data => false, forward_origins => '{}')");
    return $server{$to}->wait_until(q{status = 'replicating' FROM pglogical.show_subscription_status()});
}

sub send_horizon {
    my ($from, $to) = @_;

    # This fails if it meets pglogical's own round of the sequences.
    $server{$from}->poll_query_until('postgres', q{SELECT pglogical.synchronize_sequence('snowflake_horizon')});
    my $sent = $server{$from}->sql('SELECT last_value FROM pglogical.sequence_state');
    return $server{$to}->wait_until("last_value >= $sent AND last_value < $sent + 1000000 FROM snowflake_horizon");
}

sub check {
    my ($name, $case) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;

    is($server{$name}->sql(q{SELECT get_ts(next_id(6)) < now() + interval '10 s'}), 't', "$case: no lead");
    return $witness{$name}->draw($server{$name}, "$case: no repeat");
}

subscribe('early', 'late');
send_horizon('early', 'late');
check('late', 'a lower horizon arrives');
send_horizon('early', 'late');
$server{late}->crash;
check('late', 'and a crash follows');

subscribe('late', 'early');
for my $round (1 .. 2) {
    for my $way ([ 'late', 'early' ], [ 'early', 'late' ]) {
        $server{ $way->[1] }->crash if $round == 2;    # on a frozen clock, only this revives a worker that lost its provider
        send_horizon(@$way);
        $server{ $way->[1] }->crash if $round == 2;
        check($way->[1], "both ways, to $way->[1]" . ($round == 2 ? ', with a crash' : ''));
    }
}

done_testing;
