# Readers follow a table by id through a seeded mix of faults.  Each keeps its place outside the database.
# FOLLOW_FAULTS and FOLLOW_ROWS set the length, and STORM_SEED the order.
#
# Rows are written in batches, and the table "written" has the size of each.  A reader reports how many rows
# of each batch it got.  In the end it must have had exactly the rows of every batch that is in that table.
use strict;
use warnings;
use autodie qw(open close fork rename);

use PostgreSQL::Test::Utils;
use Test::More;

use IPC::Run ();
use List::Util qw(min sum0);
use POSIX ();
use Time::HiRes qw(sleep time);

use Snowflake::Server;

my $fault_count = $ENV{FOLLOW_FAULTS} // 13;
my $row_count = $ENV{FOLLOW_ROWS} // 0;
my $largest_batch = 1000 + int $row_count / 4000;
my $seed = $ENV{STORM_SEED} // 1;
srand $seed;

my $server = Snowflake::Server->launch('follow0', clock => '+0', init => [ allows_streaming => 1 ],
    conf => [ 'max_prepared_transactions = 50', 'wal_sender_timeout = 0', 'wal_keep_size = 1GB', 'max_wal_size = 512MB',
        'shared_buffers = 128MB', 'enable_bitmapscan = off', 'jit = off' ]);
my $folder = PostgreSQL::Test::Utils::tempdir;
my ($generation, $offset, @children) = (0, 0);

# The moved clock is slow to read, so most ids come from next_ids.
$server->sql(<<~'SQL');
    CREATE TABLE events (id bigint PRIMARY KEY, batch bigint);
    CREATE TABLE written (batch bigint, size integer);
    CREATE FUNCTION write(shard integer, size integer) RETURNS void LANGUAGE sql BEGIN ATOMIC
        WITH new AS (INSERT INTO written VALUES (hashtextextended(gen_random_uuid()::text, 0), size) RETURNING batch)
        INSERT INTO events
        SELECT next_id(shard + n % 2), batch FROM new, generate_series(1, least(size, 20)) n
        UNION ALL
        SELECT next_ids(shard, greatest(size - 20, 0)), batch FROM new;
    END
    SQL

# The name of a prepared transaction says how it is to end, so a failover cannot change that.
append_to_file("$folder/writer", <<~'SQL');
    \set size random_exponential(1, :largest, 6)
    \set shard random(0, 7)
    \set ending random(1, 12)
    \set nap random_exponential(0, 5000, 6)
    BEGIN;
    SELECT write(:shard, :size);
    SAVEPOINT part;
    SELECT write(7 - :shard, 1 + :size / 8);
    \if :size % 2
        ROLLBACK TO part;
    \endif
    \sleep :nap us
    SELECT write(:client_id, 1), gen_random_uuid() AS name \gset
    \if :ending <= 8
        COMMIT;
    \elif :ending <= 9
        ROLLBACK;
    \elif :ending <= 11
        PREPARE TRANSACTION 'COMMIT :name';
    \else
        PREPARE TRANSACTION 'ROLLBACK :name';
    \endif
    SQL
my $end_prepared = q{SELECT format('%s PREPARED %L', split_part(gid, ' ', 1), gid) FROM pg_prepared_xacts WHERE gid <> 'held' \gexec};

# How each reader begins a poll, and its bound.
my %readers = (
    committed => [ 'READ COMMITTED', 'AND id < settled_id()' ],
    serializable => [ 'SERIALIZABLE READ ONLY', 'AND id < settled_id()' ],
    plain => [ 'READ COMMITTED', '' ]);

sub put_file {
    my ($name, $text) = @_;

    append_to_file("$folder/$name.new", $text);
    return rename "$folder/$name.new", "$folder/$name";
}

sub place_of {
    my ($reader) = @_;
    return slurp_file("$folder/$reader.place");
}

# In a process of its own, with the server of the moment, through any failure, until there is a file of that name.
sub repeat_until {
    my ($stop, $work) = @_;
    my $parent = $$;
    my $pid = fork;

    return push @children, { pid => $pid, stop => $stop } if $pid;
    local @SIG{qw(PIPE __DIE__)} = ('IGNORE', 'DEFAULT');
    local $ENV{PGAPPNAME} = 'client';
    my $goes_on = sub { getppid == $parent && !-e "$folder/$stop" };
    while ($goes_on->()) {
        eval { $work->(slurp_file("$folder/target"), $goes_on); 1 } or sleep 0.02;
    }
    return POSIX::_exit(0);
}

sub stop_children {
    my ($stop) = @_;

    put_file($stop, '');
    waitpid $_->{pid}, 0 for grep { $_->{stop} eq $stop } @children;
    return;
}

sub follow {
    my ($reader, $connection, $goes_on) = @_;
    my ($isolation, $bound) = @{ $readers{$reader} };
    my $session = Snowflake::Session->new($connection);

    while ($goes_on->()) {
        my $place = place_of($reader);
        my $batches = $session->sql(<<~"SQL");
            BEGIN ISOLATION LEVEL $isolation;
            SELECT batch, count(*), max(id) FROM (SELECT * FROM events WHERE id > $place $bound ORDER BY id LIMIT 100000) page
            GROUP BY batch ORDER BY 3;
            COMMIT
            SQL
        sleep 0.002;
        my ($reached) = $batches =~ /[|](\d+)\z/ or next;
        append_to_file("$folder/$reader.got", "$batches\n");
        put_file("$reader.place", $reached);
    }
    return;
}

sub step_clock {
    $offset += shift;
    return $server->set_clock(sprintf '%+.3f', $offset);
}

sub wait_for_readers {
    my ($id) = @_;
    my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

    while (grep { place_of($_) < $id } keys %readers) {
        BAIL_OUT('a reader is stuck') if time > $deadline;
        sleep 0.02;
    }
    return;
}

# Until the readers have rows that were written after this moment.  What all have passed is deleted.
sub let_rows_flow {
    wait_for_readers($server->sql('SELECT next_id(0)'));
    $server->sql('DELETE FROM events WHERE id <= ' . min(map { place_of($_) } keys %readers) . '; VACUUM (TRUNCATE off) events');
    return $server->sql('SELECT coalesce(sum(size), 0) FROM written');
}

# The old server goes on for a while after the new one has last heard of it.
sub fail_over {
    my ($how) = @_;
    my $heir_offset = $offset - 10;
    my $pause = $server->session;

    # The writers would outrun the making of the standby.
    $pause->sql('BEGIN; LOCK written IN SHARE MODE');
    step_clock(0);
    $server->backup('base');
    my $heir = $server->launch_copy('follow' . ++$generation, clock => sprintf('%+.3f', $heir_offset),
        conf => [ 'snowflake.failover_margin = ' . ($how eq 'asynchronous' ? '2min' : 0) ]);
    $server->wait_for_catchup($heir, 'flush', $server->lsn('flush'));
    $pause->sql('COMMIT');
    sleep 0.1;
    if ($how eq 'synchronous') {
        $server->sql(q{ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()});
        $server->wait_until(q{sync_state = 'sync' FROM pg_stat_replication});
        let_rows_flow();
    }
    $heir->stop if $how ne 'clean';
    sleep 0.2;
    $server->stop($how eq 'clean' ? 'fast' : 'immediate');
    $heir->start if $how ne 'clean';
    $heir->promote;

    File::Path::rmtree([ $server->backup_dir, $server->data_dir ]);
    ($server, $offset) = ($heir, $heir_offset);
    return put_file('target', $server->connection);
}

sub crash_while_prepared {
    $server->sql(q{BEGIN; SELECT write(3, 10); PREPARE TRANSACTION 'held'});
    sleep 0.1;
    $server->crash;
    sleep 0.3;
    return $server->sql(q{COMMIT PREPARED 'held'});
}

sub signal_clients {
    my ($function) = @_;
    return $server->sql("SELECT $function(pid) FROM pg_stat_activity WHERE application_name = 'client'");
}

my @faults = (
    sub { step_clock(-0.005) },
    sub { step_clock(-10) },
    sub { step_clock(-3600) },
    sub { step_clock($server->sql('SELECT extract(epoch FROM get_ts(next_id(0)))') + 3 - time - $offset) },
    sub { $server->set_clock(POSIX::strftime('%F %T', gmtime time + $offset)); let_rows_flow(); step_clock(0) },
    sub { signal_clients('pg_cancel_backend') },
    sub { signal_clients('pg_terminate_backend') },
    sub { $server->kill_backend },
    sub { step_clock(-2); $server->crash },
    \&crash_while_prepared,
    sub { fail_over('clean') },
    sub { fail_over('synchronous') },
    sub { fail_over('asynchronous') });

put_file('target', $server->connection);
put_file("$_.place", 0) for keys %readers;
for my $reader (keys %readers) {
    repeat_until('stop_reading', sub { follow($reader, @_) });
}
repeat_until('stop_writing', sub {
    IPC::Run::run([ qw(pgbench -n -c 4 -t 50 -f), "$folder/writer", "-Dlargest=$largest_batch", $_[0] ], '>&', '/dev/null') or sleep 0.02;
});
repeat_until('stop_writing', sub {
    my ($connection, $goes_on) = @_;
    my $session = Snowflake::Session->new($connection);

    while ($goes_on->()) {
        $session->sql("$end_prepared\nSELECT");
        sleep 0.01;
    }
});

# Every fault comes once before any comes again.
my @pending;
for my $done (0 .. $fault_count - 1) {
    @pending = @faults if !@pending;
    1 while let_rows_flow() < $row_count * $done / $fault_count;
    (splice @pending, rand @pending, 1)->();
}
1 while let_rows_flow() < $row_count;
stop_children('stop_writing');
$server->sql($end_prepared);
wait_for_readers($server->sql('SELECT write(0, 1); SELECT max(id) FROM events') =~ s/\s//gr);
stop_children('stop_reading');

my %written = split /[|\n]/, $server->sql('TABLE written');
my %missed;
for my $reader (sort keys %readers) {
    my %got;

    for (split /\n/, slurp_file("$folder/$reader.got")) {
        my ($batch, $count) = split /[|]/;
        $got{$batch} += $count;
    }
    my @differences = map { $written{$_} - ($got{$_} // 0) } keys %written;
    $missed{$reader} = sum0 grep { $_ > 0 } @differences;
    is(sum0(grep { $_ < 0 } @differences), 0, "the $reader reader got no row twice");
}
is($missed{$_}, 0, "the $_ reader got every row") for qw(committed serializable);
cmp_ok($missed{plain}, '>', 0, 'and the one without settled_id() lost some');
diag("follow $seed: $fault_count faults, " . sum0(values %written) . " rows, of which the plain poll lost $missed{plain}");

done_testing;
