package Bench::Following;

# Following a table: settled_id() beside a table lock, and beside a column of transaction ids.

use strict;
use warnings;

use File::Temp ();
use IPC::Run ();
use List::Util qw(pairkeys pairs);
use Time::HiRes qw(sleep);

use Bench::Measure qw(compare fixed in_new_database interleave median pgbench ratio sql table);

my $WRITERS = 8;
my $SECONDS = 2;
my $insert = "\\set shard random(0, 7)\nINSERT INTO outbox (id) VALUES (next_id(:shard))";

# For each reader: what the table needs, and its poll.  Its place is (last_xid, last_id).
my $by_id = q{SELECT '0'::xid8 AS xid, id, sent FROM outbox WHERE id > last_id};
my @readers = (
    '`id > last` alone, which loses rows' => [ '', '', "$by_id ORDER BY id" ],
    '`settled_id()`' => [ '', '', "$by_id AND id < settled_id() ORDER BY id" ],
    'a table lock' => [ '', 'LOCK outbox IN SHARE MODE;', "$by_id ORDER BY id" ],
    'a column of transaction ids' => [
        'ALTER TABLE outbox ADD xid xid8 DEFAULT pg_current_xact_id(); CREATE INDEX ON outbox (xid, id)', '',
        'SELECT xid, id, sent FROM outbox WHERE (xid, id) > (last_xid, last_id) AND xid < pg_snapshot_xmin(pg_current_snapshot()) ORDER BY xid, id' ]);

# Connections that each run this, and then stay as they are until the result is finished.
sub open_connections {
    my ($count, $statement) = @_;
    my $script = File::Temp->new;

    print {$script} "$statement;\n\\sleep 1000 s\n";
    close $script or die "cannot write $script: $!\n";
    my $run = IPC::Run::start([ qw(pgbench -n -t1 -c), $count, '-f', $script->filename, "application_name=$script" ], '>&', '/dev/null');
    sleep 0.05 while (sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = '$script' AND state ~ 'idle' AND query ~ 'SELECT'"))[0] < $count;
    return $run;
}

# The reader is in the server, and polls every 10 ms.  A row's time is taken in its insert, which is all of its transaction.
sub follow_for_a_while {
    my ($change, $lock, $poll, $beside) = @_;

    sql(<<~"SQL");
        DROP TABLE IF EXISTS outbox, delays;
        CREATE TABLE outbox (id bigint PRIMARY KEY, sent timestamptz DEFAULT clock_timestamp());
        CREATE UNLOGGED TABLE delays (ms float8);
        $change;
        CHECKPOINT
        SQL
    my $long = $beside && open_connections(1, $beside);
    my $reader = IPC::Run::start([ qw(psql -Xq -c), 'SET enable_seqscan = off; SET enable_bitmapscan = off', '-c', <<~"SQL" ]);
        DO \$\$
        DECLARE
            ends timestamptz := clock_timestamp() + interval '$SECONDS s';
            last_xid xid8 := '0';
            last_id bigint := 0;
            seen float8[] := '{}';
            event record;
        BEGIN
            WHILE clock_timestamp() < ends LOOP
                $lock
                FOR event IN $poll LOOP
                    last_xid := event.xid;
                    last_id := event.id;
                    seen := seen || date_part('epoch', clock_timestamp() - event.sent) * 1000;
                END LOOP;
                COMMIT;
                PERFORM pg_sleep(0.01);
            END LOOP;
            INSERT INTO delays SELECT unnest(seen);
        END
        \$\$
        SQL
    my $rate = pgbench($insert, $WRITERS, '-M', 'prepared', '-T', $SECONDS);

    $reader->finish or die "the reader failed\n";
    $long->kill_kill if $long;
    return ($rate, sql(q{SELECT coalesce(percentile_cont(0.5) WITHIN GROUP (ORDER BY ms), 'infinity') FROM delays}));
}

sub writers_and_delay {
    my @rows;

    for my $beside ('', 'BEGIN; SELECT pg_current_xact_id()') {
        my @cases = (@readers, 'the first again, to show the noise' => $readers[1]);
        my %samples = interleave(11, map {
            my ($name, $reader) = @{$_};
            $name => sub { follow_for_a_while(@{$reader}, $beside) }
        } pairs @cases);

        push @rows, map {
            my ($rate, $delay) = @{ $samples{$_} };
            [ $beside ? 'yes' : 'no', $_, fixed(0, median($rate)), ratio($rate, $samples{ $readers[0] }[0]), fixed(1, median($delay)) ]
        } pairkeys @cases;
    }
    return table("Following $WRITERS writers", [ 'A long transaction', 'Reader', 'Inserts a second', 'Ratio', 'Delay, ms' ], @rows);
}

# Half of the other connections have an open transaction, with an id that is later than the rows.
sub cost_of_a_poll {
    sql(<<~'SQL');
        DROP TABLE IF EXISTS outbox;
        CREATE TABLE outbox (id bigint PRIMARY KEY DEFAULT next_id(5), payload integer);
        INSERT INTO outbox (payload) SELECT generate_series(1, 100000);
        VACUUM ANALYZE outbox;
        SELECT settled_id()
        SQL
    my @others = (open_connections(49, 'SELECT next_id(5)'), open_connections(50, 'BEGIN; SELECT next_id(5), pg_current_xact_id()'));
    my @rows;

    sql('SELECT pg_current_xact_id()');    # so that snapshots list those
    for my $mode (qw(prepared simple)) {
        for my $count (0, 100) {
            my ($last) = sql("SELECT id FROM outbox ORDER BY id DESC OFFSET $count LIMIT 1");
            my $poll = sub {
                my $script = "SELECT * FROM outbox WHERE id > $last $_[0] ORDER BY id LIMIT 1000";
                return sub { 1e6 / pgbench($script, 1, '-M', $mode, '-t', 2000) };
            };
            push @rows, [ "$mode, $count rows", $poll->('') ],
              map { [ "$mode, $count rows, `$_`", $poll->("AND id < $_"), "$mode, $count rows" ] } 'settled_id()', q{settled_id('instagram')};
        }
    }
    compare('A poll, at 100 connections', 'Microseconds', 21, @rows);
    $_->kill_kill for @others;
    return;
}

sub following {
    return in_new_database(\&writers_and_delay);
}

sub polls {
    return in_new_database(\&cost_of_a_poll);
}

1;
