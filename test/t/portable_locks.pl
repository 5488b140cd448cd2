# The SQL edition beside DDL, timeouts and logical decoding.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Portable;

# Under this deadlock_timeout, a cycle of waits hangs the test even if the server could reorder it.
my $server = Snowflake::Portable::launch('busy', conf => [ 'wal_level = logical', 'max_wal_senders = 2', q{deadlock_timeout = '1h'} ]);
my %app = Snowflake::Portable::database($server, 'app');
my ($ddl, $open, $writer) = map { $server->session(db => 'app') } 1 .. 3;
$ddl->sql('CREATE ROLE heir; CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_id(5))');
my $insert = 'INSERT INTO photos SELECT next_ids(5, 1100)';    # which must open a millisecond

sub outcome_of {
    my ($session, $sql) = @_;
    return ($session->submit($sql)->outcome)[1];
}

# The timeout keeps a missing limit from filling the disk.
$server->refuses("SET statement_timeout = '2s'; SELECT $_ LIMIT 1", qr/54000: count \d+ is too large.*10000000/s, "$_ is refused", %app)
  for 'next_ids(5, 1000000000000)', 'next_ids(5, 10000001)', q{snowflake_internal.bound_next_ids(5, 1000000000000, 'twitter')};
$server->refuses(q{SET statement_timeout = '50ms'; SELECT next_ids(5, 10000000)}, qr/57014/, 'the limit itself is not', %app);

# DDL may come to any of the relations first.  The writer then holds none of the others.
my @relations = split /\n/, $ddl->sql(q{SELECT oid::regclass FROM pg_class WHERE relowner = 'owner'::regrole AND relkind IN ('S', 'v')});
for my $case ((map { [ $_, $insert ] } @relations), [ 'snowflake_internal.counter', 'SELECT snowflake_advance(1)' ]) {
    my ($first, $write) = @{$case};

    $ddl->sql("BEGIN; SET LOCAL lock_timeout = '10s'; ALTER TABLE $first OWNER TO heir");
    $writer->submit($write);
    $server->wait_until_waiting($writer, 'Lock');
    is(outcome_of($ddl, 'REASSIGN OWNED BY owner TO heir; ROLLBACK') . ($writer->outcome)[1], '', "REASSIGN OWNED, from $first on, beside $write");
}

# The manual's way for a role that owns the table too.
$ddl->sql('ALTER TABLE photos OWNER TO owner; BEGIN; LOCK photos');
$writer->submit($insert);
$server->wait_until_waiting($writer, 'Lock');
is(outcome_of($ddl, 'REASSIGN OWNED BY owner TO heir; ROLLBACK') . ($writer->outcome)[1], '', 'REASSIGN OWNED after a LOCK of the table');

# The DDL waits for an open transaction, which must not have to wait for a writer behind the DDL.
for my $statement ('ALTER SEQUENCE snowflake_horizon CACHE 1', 'ALTER VIEW snowflake_internal.opening_lock OWNER TO owner', 'SELECT snowflake_rewind()') {
    $open->sql("BEGIN; SET LOCAL statement_timeout = '10s'; $insert");
    for my $step ([ $ddl, $statement ], [ $writer, $insert ]) {
        $step->[0]->submit($step->[1]);
        $server->wait_until_waiting($step->[0], 'Lock');
    }
    is(outcome_of($open, "$insert; COMMIT") . ($ddl->outcome)[1] . ($writer->outcome)[1], '', "$statement between two writers");
}

# The open transaction waits for a row of the writer, which is behind the DDL.  The server puts the writer ahead.
$ddl->sql('CREATE TABLE tally AS SELECT 0 AS n');
for my $statement ('ALTER SEQUENCE snowflake_horizon CACHE 1', 'ALTER SEQUENCE snowflake_internal.counter OWNER TO owner') {
    $open->sql("BEGIN; $insert");
    $writer->sql(q{BEGIN; SET LOCAL deadlock_timeout = '100ms'; SET LOCAL statement_timeout = '10s'; UPDATE tally SET n = n + 1});
    for my $step ([ $ddl, $statement ], [ $open, 'UPDATE tally SET n = n + 1; COMMIT' ]) {
        $step->[0]->submit($step->[1]);
        $server->wait_until_waiting($step->[0], 'Lock');
    }
    is(outcome_of($writer, "$insert; COMMIT") . ($open->outcome)[1] . ($ddl->outcome)[1], '', "$statement beside writers that share a row");
}

$open->sql("BEGIN; $insert");
is(outcome_of($ddl, "BEGIN; SET LOCAL lock_timeout = '10s';\n" . Snowflake::Portable::script() . <<~'SQL') =~ s/.*NOTICE.*\nLOCATION.*\s*//r, '',
    GRANT SELECT ON ALL SEQUENCES IN SCHEMA public, snowflake_internal TO heir;
    ALTER FUNCTION next_id(smallint) OWNER TO heir;
    ALTER SCHEMA public RENAME TO renamed;
    ROLLBACK
    SQL
    'the file, grants and the names of schemas wait for no writer');
$open->sql('COMMIT');

# Timeouts.
$ddl->sql('BEGIN; LOCK snowflake_internal.opening_lock IN SHARE UPDATE EXCLUSIVE MODE');    # as a writer does
like(outcome_of($writer, "SET lock_timeout = '1ms'; SET statement_timeout = '100ms'; $insert"), qr/57014/,
    'statement_timeout ends the wait for another writer, and lock_timeout does not');
$ddl->sql('ROLLBACK; BEGIN; ALTER SEQUENCE snowflake_horizon CACHE 1');
like(outcome_of($writer, "SET statement_timeout = '10s'; $insert"), qr/55P03/, 'but it ends a wait for DDL');
$ddl->sql('ROLLBACK');
is($writer->sql("BEGIN; $insert; SHOW lock_timeout; COMMIT"), '1ms', 'and is as it was after a call');

$ddl->sql(q{SELECT pg_create_logical_replication_slot('changes', 'test_decoding')});
$ddl->sql(<<~'SQL');
    INSERT INTO photos DEFAULT VALUES;
    SELECT snowflake_advance(min_id(now() + '1 hour'));
    SELECT snowflake_rewind(force => true);
    SELECT count(*) FROM next_ids(5, 3000)
    SQL
like($ddl->sql(q{SELECT data FROM pg_logical_slot_get_changes('changes', NULL, NULL, 'skip-empty-xacts', 'on')}),
    qr/\ABEGIN \d+\ntable public[.]photos: INSERT: .*\nCOMMIT \d+\z/, "logical decoding shows the user's row, and nothing of ours");

done_testing;
