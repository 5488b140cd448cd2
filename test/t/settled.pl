# settled_id() beside open, prepared and crashed transactions.  follow.pl has it in a storm.
use strict;
use warnings;

use Test::More;

use Snowflake::Server;

my $server = Snowflake::Server->launch('settled', clock => '2027-01-01 00:00:10', init => [ allows_streaming => 1 ],
    conf => ['max_prepared_transactions = 2']);
my ($writer, $other, $reader) = map { $server->session } 1 .. 3;
my $poll = q{SELECT string_agg(name, ' ' ORDER BY id) FROM events WHERE id < settled_id()};

sub put {
    my ($name, $shard) = @_;
    return "INSERT INTO events VALUES (next_id($shard), '$name')";
}

sub start_over {
    my ($time) = @_;

    $server->set_clock("2027-01-01 $time");
    return $server->sql('DELETE FROM events');
}

sub holders {
    return $server->sql(q{SELECT subject, problem FROM snowflake_health WHERE problem ~ 'settled_id'});
}

$server->sql('CREATE TABLE events (id bigint PRIMARY KEY, name text); CREATE ROLE app LOGIN; GRANT SELECT ON events TO app');
is($reader->sql('SELECT settled_id()'), 0, 'nothing is settled before the first id');
$server->sql(put('a', 9));
is($server->sql("BEGIN READ ONLY; $poll; COMMIT", user => 'app'), 'a', 'any role reads a row at once, in a read-only transaction');

start_over('00:00:20');
$writer->sql('BEGIN; SAVEPOINT s; SELECT next_id(1); ROLLBACK TO s;' . put('open', 1));
$other->sql(put('later', 9));
is($reader->sql($poll), '', 'an open transaction holds back a later row of another shard');
$writer->sql('COMMIT');
is($reader->sql($poll), 'open later', 'until it commits');
$writer->sql(put('lower_shard', 0));
is($reader->sql($poll), 'open later lower_shard', 'a lower shard comes after what was read, although the clock stood still');

my $bound = $reader->sql('SELECT settled_id()');
is($writer->sql("SELECT next_id(0) >= $bound"), 't', 'even if its connection had a shortcut into the tick that was read');

$server->set_clock('2027-01-01 00:00:05');
$writer->sql(put('clock_back', 2));
is($reader->sql($poll), 'open later lower_shard clock_back', 'and so does a row after the clock stepped back, which is read at once');

start_over('00:00:30');
$writer->sql('BEGIN; SELECT next_id(1)');
$server->set_clock('2027-01-01 00:00:28');
$writer->sql(put('second_draw', 3));
$other->sql(put('later', 9));
is($reader->sql($poll), '', 'a second draw that is stamped earlier than the first holds back more');
$writer->sql('ROLLBACK');
is($reader->sql($poll), 'later', 'a rollback lets go');

# A transaction with no xid leaves snapshots as they were.
start_over('00:00:40');
$other->sql(put('before', 9));
$server->set_clock('2027-01-01 00:00:41');
$writer->sql('SELECT next_id(1); BEGIN; SELECT next_id(1)');
$other->sql(put('after', 9));
is($reader->sql("BEGIN; $poll"), 'before', 'a draw holds from its own tick on, even if it could have taken the shortcut');
$writer->sql('COMMIT');
is($reader->sql("$poll; COMMIT"), 'before after', 'the next statement of a transaction gets a new answer');

start_over('00:00:50');
$writer->sql(q{BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO events VALUES (1, 'no_draw')});
$other->sql(put('a', 9));
is($reader->sql($poll), 'a', 'a transaction that has drawn no id holds nothing back');
$writer->sql('ROLLBACK');

# The late transaction ends below the snapshot's xmax, or above it.
for my $order ([ $writer, $other ], [ $other, $writer ]) {
    for my $own_xid ('', 'SELECT pg_current_xact_id();') {
        start_over('00:01:00');
        $reader->sql("BEGIN; $own_xid");
        $_->sql('BEGIN; SELECT pg_current_xact_id()') for @{$order};
        $writer->sql(put('late', 1));
        $other->sql(put('early', 9) . '; COMMIT');
        $reader->sql('DECLARE old CURSOR FOR ' . $poll =~ s/settled_id[(][)]/(SELECT $&)/r);    # or planning would ask at once
        $writer->sql("COMMIT; $poll");
        is($reader->sql("$poll; FETCH old; COMMIT"), 'late early', 'a statement gets no row past one that committed after its snapshot');
    }
}

start_over('00:01:10');
$other->sql(put('seen', 9) . "; $poll");
$reader->sql('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$other->sql(join ';', map { (put('newer', 9), $poll) } 1 .. 20);
my $first = $reader->sql("SELECT settled_id(), ($poll)");
like($first, qr/[|]seen$/, "an old snapshot gets an answer from another connection's earlier poll");
$other->sql(join ';', map { (put('newer', 9), $poll) } 1 .. 100);
is($reader->sql("SELECT settled_id(), ($poll); COMMIT"), $first, 'and keeps it for the transaction');

start_over('00:01:20');
$server->sql(<<~'SQL');
    CREATE FUNCTION wrapped(integer) RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT settled_id()); END'
    SQL
$writer->sql('BEGIN; SELECT next_id(1)');
$other->sql(put('a', 9));
my $held = $reader->sql('BEGIN; DECLARE rows CURSOR FOR SELECT settled_id(), wrapped(n) FROM generate_series(1, 2) n; FETCH rows');
$writer->sql('COMMIT');
is($reader->sql($poll), 'a', 'a statement beside an open cursor moves on');
is($reader->sql('FETCH rows; COMMIT'), $held, 'but the value never changes within one, even through a STABLE function');

start_over('00:02:00');
$writer->sql('BEGIN;' . put('prepared', 1) . q{; PREPARE TRANSACTION 'drew'; BEGIN; PREPARE TRANSACTION 'idle'});
$server->set_clock('2027-01-01 00:02:01');
$other->sql(put('later', 9) . '; BEGIN; SELECT next_id(9)');
is($reader->sql($poll) . holders(), '', 'a prepared transaction holds back too');
$server->refuses(q{BEGIN; SELECT next_id(1); PREPARE TRANSACTION 'third'}, qr/53200: maximum number of prepared/, 'the limit on those is as ever');
$server->set_clock('2027-01-01 00:07:00');
is(holders(), sprintf(<<~'TEXT', $other->pid) =~ s/\n\z//r, 'snowflake_health names both holders after some minutes');
    prepared transaction 'drew'|it has held settled_id() back for 00:05:00
    process %d|it has held settled_id() back for 00:04:59
    TEXT

$server->crash;
is(holders(), '', 'but not where nobody polls');
is($server->sql($poll), '', 'a prepared hold outlives a crash');
like(holders(), qr/^prepared transaction 'drew'[^\n]*\z/, 'and is named');

$server->backup('base');
my $standby = $server->launch_copy('standby', clock => '2027-01-01 00:00:00');
my $early = $standby->session;
$standby->refuses($poll, qr/55000: cannot execute settled_id\(\) on a standby/, 'a standby cannot know');
$early->sql('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$standby->promote;
like(($early->submit($poll)->outcome)[1], qr/55000: cannot execute/, 'nor can a snapshot from before its promotion');
is($standby->sql($poll), '', 'a prepared hold outlives a promotion');
is($standby->sql("COMMIT PREPARED 'drew'; $poll"), 'prepared later', 'and ends with the commit, with no new id');
$standby->stop;

$server->sql(q{COMMIT PREPARED 'drew'; COMMIT PREPARED 'idle'; CREATE DATABASE restored});
$server->sql('\i ' . $server->dump_database('postgres'), db => 'restored');
is($server->sql($poll, db => 'restored'), 'prepared later', 'the rows of a restored dump are readable before its first id');

start_over('00:08:00');
$reader = $server->session;
$server->sql(q{ALTER SYSTEM SET synchronous_standby_names = 'absent'});
$server->reload_for($reader, 'synchronous_standby_names', 'absent');
$server->sql('SET synchronous_commit = local;' . put('unreplicated', 1));
$server->wait_for('the standby to be required', '', sub { $reader->sql($poll) });
is($reader->sql($poll), '', 'a row is not settled before the synchronous standbys have its horizon');
$server->sql('ALTER SYSTEM RESET synchronous_standby_names');
$server->reload_for($reader, 'synchronous_standby_names', '');

# Each round would put the ids a tick further ahead, if polls closed ticks as fast as they come.
$server->set_clock('+0');
$server->sql('CREATE DATABASE paced');
is($server->sql(<<~'SQL', db => 'paced'), "t|t\nt", 'quick polls read each row at once, and put ids at most a tick ahead');
    CREATE EXTENSION snowflake;
    CREATE TABLE rounds (was_settled boolean, lead interval);
    DO $$
    DECLARE
        id bigint;
    BEGIN
        FOR round IN 1 .. 30 LOOP
            id := next_id(1, 'sonyflake');
            COMMIT;
            PERFORM settled_id('sonyflake');
            INSERT INTO rounds VALUES (id < settled_id('sonyflake'), get_ts(id, 'sonyflake') - clock_timestamp());
            COMMIT;
        END LOOP;
    END
    $$;
    SELECT bool_and(was_settled), max(lead) <= '0' FROM rounds;
    SELECT get_ts(next_id(1)) <= clock_timestamp();
    SQL

start_over('00:09:00');
$server->sql(put('a', 1) . "; $poll");
$server->set_clock('2027-01-01 10:00:00');
$server->sql(put('ahead', 1) . "; $poll");
$server->set_clock('2027-01-01 00:10:00');
$server->refuses('SELECT snowflake_rewind()', qr/WARNING: .* a reader that has followed ids ahead/, 'a rewind warns of readers');
$server->sql(put('rewound', 1));
is($server->sql($poll), 'a rewound', 'after a rewind, it comes back too');

$server->refuses('SELECT settled_id(NULL)', qr/22004: /, 'a NULL layout is refused');
is($server->sql(q{SELECT settled_id('instagram, epoch=2030-01-01'), settled_id('instagram, time=20')}),
    '0|9223372036854775807', 'before its epoch no id of a layout is settled, and past its end all are');

$server->sql(<<~'SQL');
    SELECT snowflake_bind_schema('app', 3, 'twitter');
    CREATE TABLE app.outbox (id bigint PRIMARY KEY DEFAULT app.next_id());
    INSERT INTO app.outbox DEFAULT VALUES
    SQL
is($server->sql('SELECT count(*) FROM app.outbox WHERE id < app.settled_id()'), 1, 'a bound schema has it');
like($server->sql('SET enable_seqscan = off; EXPLAIN SELECT id FROM app.outbox WHERE id < app.settled_id()'),
    qr/Index Cond: \(id < settled_id\(/, 'as a bound of the index scan');
$server->refuses('SELECT * FROM app.outbox WHERE id < settled_id()', qr/42P08: settled_id\(\) needs its layout/, 'the wrong layout is refused');
$server->sql('CREATE TABLE plain (id bigint DEFAULT next_id(1))');
$server->refuses('SELECT settled_id()', qr/42P08: /, 'and so is one that no column tells');

$server->sql(<<~'SQL');
    CREATE EXTENSION postgres_fdw;
    CREATE SERVER nowhere FOREIGN DATA WRAPPER postgres_fdw;
    CREATE TABLE spread (id bigint) PARTITION BY RANGE (id);
    CREATE FOREIGN TABLE far PARTITION OF spread DEFAULT SERVER nowhere
    SQL
$server->refuses("EXPLAIN SELECT * FROM $_ WHERE id < app.settled_id()", qr/0A000: cannot follow foreign table "far"/, "$_ is not followed")
  for qw(far spread);

my $hint = $server->sql(q{DROP FUNCTION app.settled_id; SELECT hint FROM snowflake_health WHERE problem = 'it lacks settled_id'});
$server->sql($hint =~ s/^Run (.*)[.]$/$1/r);
is($server->sql('SELECT count(*), get_shard(app.next_id(), $$twitter$$) FROM app.outbox WHERE id < app.settled_id()'),
    '1|3', 'snowflake_health says how a bound schema gets it');

done_testing;
