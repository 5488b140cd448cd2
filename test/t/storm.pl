# A seeded mix of faults, while clients log every id that they receive.
# STORM_FAULTS sets the length and STORM_SEED the order.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Carp qw(croak);
use POSIX ();
use Time::HiRes qw(sleep);

use Snowflake::Server;

my $fault_count = $ENV{STORM_FAULTS} // 30;
my $seed = $ENV{STORM_SEED} // 1;
srand $seed;

my $server = Snowflake::Server->launch('storm0',
    clock => '+0',
    init => [ allows_streaming => 1 ],
    conf => [ 'max_prepared_transactions = 10', 'synchronous_commit = off', 'wal_writer_delay = 10s' ]);
my $folder = PostgreSQL::Test::Utils::tempdir;
my ($database, $generation, $offset) = ('postgres', 0, 0);
my @layouts = ('instagram', 'sonyflake', 'instagram, sequence=4');

sub point_clients_at {
    my ($connection) = @_;

    append_to_file("$folder/target.new", $connection);
    return rename "$folder/target.new", "$folder/target";
}

# A client is one psql after another, each printing "layout|id" lines to the client's log.
sub start_client {
    my ($number, $before, $after) = @_;
    my $draws = join '', map {
        "SELECT $_, next_id(5, '$layouts[$_]') UNION ALL SELECT $_, next_ids(5, 40, '$layouts[$_]');\n"
    } 0 .. $#layouts;
    append_to_file("$folder/script$number", "$before\n$draws$after\n" x 30);

    my $pid = fork // croak "cannot fork: $!";
    return $pid if $pid;
    my $parent = getppid;
    while (getppid == $parent && !-e "$folder/stop") {
        local $ENV{PGAPPNAME} = 'client';
        IPC::Run::run([ 'psql', '-XAtq', '-f', "$folder/script$number", slurp_file("$folder/target") ],
            '>>', "$folder/ids$number", '2>>', "$folder/errors") or sleep 0.02;
    }
    return POSIX::_exit(0);
}

# Wait for ids from a call that began after this moment.
sub wait_for_ids {
    for (1 .. 2) {
        my $size = -s "$folder/ids0" // 0;
        $server->wait_for('more ids', 1, sub { (-s "$folder/ids0" // 0) >= $size + 3000 ? 1 : 0 });
    }
    return;
}

sub step_clock {
    $offset += shift;
    return $server->set_clock(sprintf '%+.3f', $offset);
}

sub signal_clients {
    my ($function) = @_;
    return $server->sql("SELECT $function(pid) FROM pg_stat_activity WHERE application_name = 'client'");
}

sub admin {
    my ($sql) = @_;
    return $server->sql($sql, db => $database);
}

sub fail_over {
    my $standby = Snowflake::Server->new('storm' . ++$generation);

    $server->backup('base');
    $standby->init_from_backup($server, 'base', has_streaming => 1);
    $standby->set_clock(sprintf '%+.3f', $offset -= 10);
    $standby->start;
    $server->wait_for_catchup($standby);
    $server->stop;    # a clean stop hands the standby all the WAL
    $standby->promote;
    File::Path::rmtree([ $server->data_dir, $server->backup_dir ]);
    $server = $standby;
    return point_clients_at($server->connection(db => $database));
}

sub dump_and_restore {
    my $old = $database;

    $database = 'restored' . ++$generation;
    $server->sql("CREATE DATABASE $database");
    point_clients_at($server->connection(db => 'nowhere'));
    admin("ALTER DATABASE $old CONNECTION LIMIT 0; ALTER DATABASE $old SET snowflake.allowed_shards = 'none'");
    $server->wait_until("count(pg_terminate_backend(pid)) = 0 FROM pg_stat_activity WHERE datname = '$old'", db => $database);
    system_or_bail('pg_dump', '-f', "$folder/dump", $server->connection(db => $old));
    admin(slurp_file("$folder/dump"));
    admin("DROP DATABASE $old") if $old ne 'postgres';
    return point_clients_at($server->connection(db => $database));
}

my @faults = (
    sub { step_clock(-0.005) },
    sub { step_clock(-10) },
    sub { step_clock(-3600) },
    sub { step_clock(-$offset) },
    sub { $server->set_clock(POSIX::strftime('%F %T', gmtime time + $offset)) },
    sub { $server->kill_backend },
    sub { step_clock(-2); $server->crash },
    sub { $server->restart },
    sub { signal_clients('pg_cancel_backend') },
    sub { signal_clients('pg_terminate_backend') },
    sub { admin('CHECKPOINT') },
    sub { admin('ALTER SEQUENCE snowflake_horizon RESTART') },
    sub { admin('BEGIN; DROP EXTENSION snowflake; CREATE EXTENSION snowflake; COMMIT') },
    sub { admin('BEGIN; DROP EXTENSION snowflake; CREATE EXTENSION snowflake; SELECT next_id(6); ROLLBACK') },
    sub { admin(q{BEGIN; SELECT next_id(6); PREPARE TRANSACTION 'p'}); $server->crash; admin(q{ROLLBACK PREPARED 'p'}) },
    sub { $server->set_clock('2200-01-01 00:00:00'); sleep 0.05; step_clock(0) },
    \&fail_over,
    \&dump_and_restore);

point_clients_at($server->connection);
my @clients = (start_client(0, '', ''), start_client(1, 'BEGIN;', 'COMMIT;'), start_client(2, 'BEGIN;', 'ROLLBACK;'));

# Every fault comes once before any comes again.
my @pending;
for (1 .. $fault_count) {
    @pending = @faults if !@pending;
    wait_for_ids();
    (splice @pending, rand @pending, 1)->();
}
wait_for_ids();
append_to_file("$folder/stop", '');
waitpid $_, 0 for @clients;

# A client's calls follow one another, so its ids must rise, whatever came between.
my $steps_back = 0;
for my $number (0 .. $#clients) {
    my @latest = (0) x @layouts;

    open my $log, '<', "$folder/ids$number" or croak "cannot read a client's log: $!";
    while (<$log>) {
        my ($layout, $id) = split /[|]/;
        $steps_back++ if $id <= $latest[$layout];
        $latest[$layout] = $id;
    }
    close $log or croak "cannot close a client's log: $!";
}
my ($ids) = run_command([ 'sh', '-c', 'cat "$0"/ids* | wc -l', $folder ]);
my ($duplicates) = run_command([ 'sh', '-c', 'LC_ALL=C sort "$0"/ids* | uniq -d | wc -l', $folder ]);

diag(sprintf 'storm %d: %d ids checked, %d faults survived, %d duplicates', $seed, $ids, $fault_count, $duplicates);
cmp_ok($ids, '>', 100 * $fault_count, 'the clients received ids throughout');
is($duplicates + 0, 0, 'no id was received twice');
is($steps_back, 0, "each client's ids rose");

done_testing;
