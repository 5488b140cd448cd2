# Two servers under Patroni, with no hook and no setting of ours, while clients write.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Carp qw(croak);
use IPC::Run ();
use JSON::PP qw(encode_json);
use Time::HiRes qw(sleep time);

use Snowflake::Clients;
use Snowflake::Server;

my $folder = PostgreSQL::Test::Utils::tempdir_short();
my @members = qw(one two);
my %port = map { $_ => PostgreSQL::Test::Cluster::get_free_port() } @members;
my %raft = map { $_ => '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port() } @members, 'arbiter';
my %process;

END { local $? = $?; $_->kill_kill(grace => 10) for values %process }

# The third vote in Patroni's built-in consensus store belongs to an arbiter.  JSON is YAML.
sub start {
    my ($name) = @_;
    my %config = (raft => { data_dir => "$folder/raft_$name", self_addr => $raft{$name}, partner_addrs => [ @raft{ grep { $_ ne $name } keys %raft } ] });
    my $api = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();

    %config = (%config,
        scope => 'test',
        name => $name,
        restapi => { listen => $api, connect_address => $api },
        watchdog => { mode => 'off' },
        bootstrap => { dcs => { ttl => 8, loop_wait => 1, retry_timeout => 3 }, initdb => [ { auth => 'trust' }, 'no-sync' ] },
        postgresql => {
            listen => "127.0.0.1:$port{$name}",
            connect_address => "127.0.0.1:$port{$name}",
            data_dir => "$folder/$name",
            pgpass => "$folder/pgpass_$name",
            basebackup => { checkpoint => 'fast' },
            parameters => { unix_socket_directories => $folder },
            authentication => { map { $_ => { username => "the_$_" } } qw(superuser replication) } }) if $port{$name};
    append_to_file("$folder/$name.yml", encode_json(\%config));
    return $process{$name} = IPC::Run::start([ $port{$name} ? 'patroni' : 'patroni_raft_controller', "$folder/$name.yml" ],
        '>&', "$ENV{TESTLOGDIR}/patroni_$name.log");
}

sub connection {
    my @names = @_;
    return 'user=the_superuser dbname=postgres host=' . join(',', ('127.0.0.1') x @names) . ' port=' . join ',', @port{@names};
}

sub sql {
    my ($name, $sql) = @_;
    return (run_command([ 'psql', '-XAtq', '-c', $sql, connection($name) ]))[0];
}

sub wait_until {
    my ($name, $condition) = @_;
    my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

    until (sql($name, "SELECT $condition") eq 't') {
        croak "$name waited in vain for $condition" if time > $deadline;
        sleep 0.05;
    }
    return;
}

sub patronictl {
    my @arguments = @_;
    return run_command([ 'patronictl', '-c', "$folder/one.yml", @arguments ]);
}

my $streaming = q{count(*) = 1 FROM pg_stat_replication WHERE state = 'streaming' AND application_name IN ('one', 'two')};
my $excused = 'SELECT excused_ms FROM snowflake_internal.horizon';
start($_) for qw(arbiter one);
wait_until('one', q{count(*) = 1 FROM pg_roles WHERE rolname = 'the_replication'});
start('two');
wait_until('one', $streaming);

# With a lead, the time that a failover takes is no protection.
sql('one', q{CREATE EXTENSION snowflake; CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_id(6));
    SELECT snowflake_advance(min_id(now() + interval '1 hour'))});
my $clients = Snowflake::Clients->new(connection(@members) . ' target_session_attrs=read-write', work => 'INSERT INTO t DEFAULT VALUES');
$clients->wait_for_ids;

my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
sleep 0.5 while time < $deadline && (patronictl(qw(switchover --leader one --candidate two --force)))[0] !~ /Successfully/;
wait_until('two', 'NOT pg_is_in_recovery()');
$clients->wait_for_ids;
is(sql('two', $excused), 5000, 'a switchover takes the margin, once');

# The standby stops hearing from the primary, whose ids pass the horizon that it has.
wait_until('two', $streaming);
wait_until('one', q{timeline = 2 FROM snowflake_internal.horizon});
my $walsender = sql('two', 'SELECT pid FROM pg_stat_replication');
kill 'STOP', $walsender;
my $replicated = sql('two', 'SELECT last_value FROM snowflake_horizon');
$clients->wait_for_ids while sql('two', "SELECT max(last_ts) < to_timestamp($replicated / 1000.0) FROM snowflake_status") eq 't';
$clients->wait_for_ids;

my ($postmaster) = slurp_file("$folder/two/postmaster.pid") =~ /(\d+)/;
$process{two}->signal('KILL');
kill 'KILL', $postmaster, $walsender;
wait_until('one', 'NOT pg_is_in_recovery()');
$clients->wait_for_ids($clients->total('ids') + 5_000_000);
is(sql('one', $excused), 10_000, 'so does the failover after a kill');

diag('Patroni: ' . $clients->finish);

done_testing;
