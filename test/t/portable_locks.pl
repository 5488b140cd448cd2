# The SQL edition beside DDL, timeouts and logical decoding.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Portable;

# Under this deadlock_timeout, a cycle of waits hangs the test even if the server could reorder it.
my $server = Snowflake::Portable::launch('busy', conf => [ 'wal_level = logical', 'max_wal_senders = 2', q{deadlock_timeout = '1h'} ]);
my %app = Snowflake::Portable::database($server, 'app');
my ($ddl, $writer) = map { $server->session(db => 'app') } 1 .. 2;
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

# Timeouts.
$ddl->sql('BEGIN; LOCK snowflake_internal.opening_lock IN SHARE UPDATE EXCLUSIVE MODE');    # as a writer does
like(outcome_of($writer, "SET lock_timeout = '1ms'; SET statement_timeout = '100ms'; $insert"), qr/57014/,
    'statement_timeout ends the wait for another writer, and lock_timeout does not');
$ddl->sql('ROLLBACK');
is($writer->sql("RESET statement_timeout; BEGIN; $insert; SHOW lock_timeout; COMMIT"), '1ms', 'and is as it was after a call');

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
