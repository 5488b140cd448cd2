# A seeded mix of faults, while every id that clients receive is checked.
# STORM_FAULTS and STORM_IDS set the length, and STORM_SEED the order.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use POSIX ();
use Time::HiRes qw(sleep);

use Snowflake::Clients;
use Snowflake::Server;

my $fault_count = $ENV{STORM_FAULTS} // 28;
my $id_count = $ENV{STORM_IDS} // 0;
my $seed = $ENV{STORM_SEED} // 1;
srand $seed;

# A step of the clock would time the standby out, and a clean stop would then lose WAL.
my %set_up = (
    init => [ allows_streaming => 1 ],
    conf => [ 'max_prepared_transactions = 10', 'synchronous_commit = off', 'wal_writer_delay = 10s', 'wal_sender_timeout = 0',
        'wal_keep_size = 64MB' ]);
my $server = Snowflake::Server->launch('storm0', %set_up, clock => '+0');
my $clients = Snowflake::Clients->new($server->connection, prepares => 1);
my $folder = PostgreSQL::Test::Utils::tempdir;
my ($database, $generation, $offset, $leads, $jumps, $refusals) = ('postgres', 0, 0, 0, 0, 0);

sub step_clock {
    $offset += shift;
    return $server->set_clock(sprintf '%+.3f', $offset);
}

sub freeze_clock {
    return $server->set_clock(POSIX::strftime('%F %T', gmtime time + $offset));
}

sub signal_clients {
    my ($function) = @_;
    return $server->sql("SELECT $function(pid) FROM pg_stat_activity WHERE application_name = 'client'");
}

sub admin {
    my ($sql) = @_;
    return $server->sql($sql, db => $database);
}

sub next_second {
    return admin('SELECT extract(epoch FROM get_ts(next_id(6)))');
}

# Making a server is no fault, and busy clients would make it take several times as long.  Each ends its script meanwhile.
sub with_clients_resting {
    my ($work) = @_;
    my @pids = map { $_->{pid} } @{ $clients->{clients} };

    kill 'STOP', @pids;
    my $result = eval { $work->() };
    kill 'CONT', @pids;
    $result or BAIL_OUT($@);
    $clients->wait_for_ids;
    return $result;
}

# The old server goes on for a while after the new one has last heard of it.  The margin
# of an asynchronous failover is generous, so that a slow machine cannot outlast it.
sub fail_over {
    my ($how, $keeps_old) = @_;
    my $walsender;
    my $heir_offset = $offset - 10;

    step_clock(0);
    my $heir = with_clients_resting(sub {
        $server->backup('base');
        $server->launch_copy('storm' . ++$generation,
            clock => sprintf('%+.3f', $heir_offset),
            init => $how eq 'restore' ? [ has_restoring => 1 ] : undef,
            conf => [ 'snowflake.failover_margin = ' . ($how =~ /^(?:clean|synchronous)/ ? 0 : '2min') ]);
    });

    if ($how eq 'synchronous') {
        admin(q{ALTER SYSTEM SET synchronous_standby_names = '*'; ALTER SYSTEM SET synchronous_commit = on; SELECT pg_reload_conf()});
        $server->wait_until(q{sync_state = 'sync' FROM pg_stat_replication});
        $clients->wait_for_ids;
    }
    my $past_the_horizon = next_second() + 3 - time - $offset;
    $server->wait_for_catchup($heir) if $how ne 'restore';
    kill 'STOP', $walsender = admin('SELECT pid FROM pg_stat_replication') if $how =~ /synchronous/;
    step_clock($past_the_horizon);
    sleep 0.1;
    kill 'KILL', $walsender if $walsender && $heir->stop;
    $server->stop($how eq 'clean' ? 'fast' : 'immediate');    # a clean stop hands the standby all the WAL
    $heir->start if $walsender;
    $heir->promote;

    File::Path::rmtree([ $server->backup_dir, $keeps_old ? () : $server->data_dir ]);
    ($server, $offset) = ($heir, $heir_offset);
    $server->crash if rand() < 0.5;
    return $clients->point_at($server->connection(db => $database));
}

# pg_rewind takes away the horizons that the old primary had alone.  It then follows its heir, and takes over again.
sub fail_over_and_back {
    my ($old, $old_offset) = ($server, $offset);

    fail_over('asynchronous', 'keep the old server');
    $clients->wait_for_ids;
    admin('CHECKPOINT');
    system_or_bail('pg_rewind', '--no-sync', '--target-pgdata', $old->data_dir, '--source-server', $server->connection);
    $old->append_conf('postgresql.conf', 'port = ' . $old->port);
    $old->enable_streaming($server);
    $old->start;
    $server->wait_for_catchup($old, 'replay', $server->lsn('flush'));
    $server->stop;
    $old->promote;

    File::Path::rmtree($server->data_dir);
    ($server, $offset) = ($old, $old_offset);
    return $clients->point_at($server->connection(db => $database));
}

# The server stops when it cannot write WAL, and is started again once it can.
sub fill_disk {
    my $past_the_horizon = next_second() + 3 - time - $offset;

    $server->limit_files(int rand 100_000, $server->{_pid});
    $server->attempt(q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'client'});
    step_clock($past_the_horizon);
    $clients->wait_for_failures;
    $server->stop('immediate', fail_ok => 1);
    return $server->start;
}

# A claim keeps its lock while it is prepared.
sub prepare_and {
    my ($fault, $ending) = @_;

    admin(q{BEGIN; SELECT next_id(6), snowflake_claim('5-6', force => true); PREPARE TRANSACTION 'claim'});
    $clients->wait_for_ids;
    $fault->();
    $clients->wait_for_ids;
    return admin("$ending PREPARED 'claim'");
}

# Two days ahead, and back.  After the rewind comes another fault, and then the clock reaches the time that was used.
sub jump_and_return {
    my ($fault) = @_;
    my $jump = 2 * 86_400;

    next_second();
    step_clock(admin('SELECT last_value / 1000.0 FROM snowflake_horizon') + 1 - time - $offset);
    $clients->wait_for_ids;
    $clients->tell_runs('expect_jump');
    my $ahead = time + $offset + $jump;
    step_clock($jump);
    $clients->wait_for_ids;
    step_clock(-$jump);
    $server->crash if rand() < 0.5;

    $clients->wait_for_failures;
    $refusals += admin(q{SELECT count(*) FROM snowflake_health WHERE severity = 'error'});
    $jumps++;
    $clients->tell_runs('expect_rewind');
    admin('SELECT snowflake_rewind()');
    $clients->wait_for_ids;
    $fault->();
    $clients->wait_for_ids;

    step_clock($ahead - 1.2 - time - $offset);
    $clients->wait_for_ids while grep { !$_ } $clients->tell_runs('has_passed_jump');
    return;
}

sub dump_and_restore {
    my $old = $database;

    $database = 'restored' . ++$generation;
    $server->sql("CREATE DATABASE $database");
    $clients->point_at($server->connection(db => 'nowhere'));
    admin("ALTER DATABASE $old CONNECTION LIMIT 0; ALTER DATABASE $old SET snowflake.allowed_shards = 'none'");
    $server->wait_until("count(pg_terminate_backend(pid)) = 0 FROM pg_stat_activity WHERE datname = '$old'", db => $database);
    $server->sql(q{SELECT format('COMMIT PREPARED %L', gid) FROM pg_prepared_xacts WHERE database = current_database() \gexec}, db => $old);
    system_or_bail('pg_dump', '-f', "$folder/dump", $server->connection(db => $old));
    admin(slurp_file("$folder/dump"));
    admin(q{SELECT snowflake_claim('5-6', force => true) WHERE NOT EXISTS (TABLE snowflake_shards)});
    admin("DROP DATABASE $old") if $old ne 'postgres';
    return $clients->point_at($server->connection(db => $database));
}

# To a server whose clock is an hour behind.  Clients stay on the old one until it refuses them.
sub hand_over {
    my $heir = with_clients_resting(sub { Snowflake::Server->launch('storm' . ++$generation, %set_up, clock => sprintf '%+.3f', $offset - 3600) });
    my $maybe_crash = sub { $_->crash for grep { rand() < 0.3 } $server, $heir };

    $heir->sql(q{SELECT snowflake_claim('none')});
    $clients->point_at($heir->connection);
    $maybe_crash->();
    my $handover = admin(q{CALL snowflake_release('5-6')});
    $maybe_crash->();
    $heir->sql("SELECT snowflake_claim('5-6', '$handover', force => true)");
    $maybe_crash->();
    $clients->wait_for_ids;

    $server->stop('immediate');
    File::Path::rmtree($server->data_dir);
    ($server, $database, $offset) = ($heir, 'postgres', $offset - 3600);
    return;
}

# Half of them are followed at once by a crash on a frozen clock.
sub foreign_write {
    my ($sql) = @_;
    my $crashes = rand() < 0.5;
    my $before = next_second();

    freeze_clock() if $crashes;
    admin("SET synchronous_commit = on; $sql");
    $server->crash if $crashes;
    return $leads += next_second() > $before + 500;
}

my @faults = (
    sub { step_clock(-0.005) },
    sub { step_clock(-10) },
    sub { step_clock(-3600) },
    sub { step_clock(next_second() + 1 - time - $offset) },
    \&freeze_clock,
    sub { $server->kill_backend },
    sub { step_clock(-2); $server->crash },
    sub { $server->restart },
    sub { signal_clients('pg_cancel_backend') },
    sub { signal_clients('pg_terminate_backend') },
    sub { admin('CHECKPOINT') },
    sub { foreign_write('ALTER SEQUENCE snowflake_horizon RESTART') },
    sub { foreign_write(q{SELECT setval('snowflake_horizon', 1)}) },
    sub { foreign_write(q{SELECT setval(format('%I.%I', schemaname, sequencename), last_value + 1000000) FROM pg_sequences}) },
    sub { admin('VACUUM FULL snowflake_internal.horizon; REFRESH MATERIALIZED VIEW snowflake_internal.horizon') },
    sub { admin('BEGIN; DROP EXTENSION snowflake; CREATE EXTENSION snowflake; COMMIT') },
    sub { admin('BEGIN; DROP EXTENSION snowflake; CREATE EXTENSION snowflake; SELECT next_id(6); ROLLBACK; SELECT next_id(6)') },
    sub { prepare_and(sub { $server->crash }, 'ROLLBACK') },
    sub { prepare_and(sub { fail_over('clean') }, 'COMMIT') },
    \&fill_disk,
    sub { $server->set_clock('2200-01-01 00:00:00'); sleep 0.05; step_clock(0) },
    sub { fail_over('synchronous') },
    sub { fail_over('asynchronous') },
    sub { fail_over('restore') },
    \&fail_over_and_back,
    \&hand_over,
    \&dump_and_restore);
my @plain_faults = @faults;
push @faults, sub { jump_and_return($plain_faults[ rand @plain_faults ]) };

# Every fault comes once before any comes again.
my @pending;
for my $done (0 .. $fault_count - 1) {
    @pending = @faults if !@pending;
    $clients->wait_for_ids($id_count * $done / $fault_count);
    (splice @pending, rand @pending, 1)->();
}
$clients->wait_for_ids($id_count);

diag("storm $seed: $fault_count faults, " . $clients->finish);
is($leads, 0, 'no foreign write made a lead');
is($refusals, $jumps, 'snowflake_health had each refusal after a jump');

done_testing;
