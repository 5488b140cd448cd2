# The walk-throughs of docs/servers.md, on real servers, with load and bad clocks between the steps.
# Those for Citus are in test/peers/citus_tables.pl.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Time::Local qw(timegm);

use Snowflake::Manual;
use Snowflake::Server;

# The subscribers' clocks are an hour behind.  They run, or no second worker would be started.
my $behind = sprintf '%+d', timegm(0, 0, 11, 1, 11, 2026) - time;
my @servers = map {
    Snowflake::Server->launch($_,
        bare => 1,
        clock => /^(?:b|hub)$/ ? $behind : Snowflake::Manual::clock(),
        conf => [ 'wal_level = logical', 'max_wal_senders = 4', 'wal_retrieve_retry_interval = 100ms' ])
} qw(coordinator a b east west hub);
my ($coordinator, $old_home, $new_home, $east, $west, $hub) = @servers;
my $manual = Snowflake::Manual->new('docs/servers.md', @servers);

$manual->skip_until('Several masters');
$manual->run_until('A subscriber takes over');

my @writers = map { $_->session } ($east, $west) x 3;
$_->submit("INSERT INTO events (note) SELECT generate_series(1, 20);\n" x 200) for @writers;
$_->rows for @writers;
my $summary = 'SELECT get_shard(id), count(*), sum(id) FROM events GROUP BY 1 ORDER BY 1';
my $written = join "\n", map { $_->sql($summary) } $east, $west;
like($written, qr/\A1\|1200\d\|.*\n2\|1200\d\|/, 'each master wrote to its own shard');
$hub->wait_until('count(*) >= 24002 FROM events');
is($hub->sql($summary), $written, 'the hub has every row of both');
is($hub->log_count(qr/duplicate key|conflict/), 0, 'and met no conflict');

my $drawn = $east->sql('SELECT next_id(1)');
$hub->refuses('SELECT next_id(1)', qr/42501/, "it has none of the publishers' claims");
$manual->run_until('Online, by logical replication');
cmp_ok($hub->sql('INSERT INTO events DEFAULT VALUES RETURNING id'), '>', $drawn, 'until it takes over, after every id of the old holder');
$east->refuses('INSERT INTO events DEFAULT VALUES', qr/42501/, 'which has stopped');

# A writer that goes on until it is refused, and an id that an application will insert only after the move.
my @stored = split /\n/, $old_home->sql('INSERT INTO photos_2 (caption) SELECT generate_series(1, 100) RETURNING id');
my $held = $old_home->sql('SELECT next_id(3)');
my $writer = $old_home->session->submit(
    'DO $$BEGIN LOOP INSERT INTO photos_3 (caption) SELECT count(*) FROM generate_series(1, 10000); COMMIT; END LOOP; END$$');
$manual->run_until('3. Verify');
like(($writer->outcome)[1], qr/released shard 3/, 'the release ends a running writer');
$old_home->refuses($_, qr/photos_3 has moved/, "the old table refuses $_")
  for "INSERT INTO photos_3 VALUES ($held)", 'UPDATE photos_3 SET caption = 1', 'DELETE FROM photos_3', 'TRUNCATE photos_3';
push @stored, split /\n/, $old_home->sql('SELECT id FROM photos_3');
$manual->run_until('postgres_fdw');

$_->crash for $old_home, $new_home;
cmp_ok($new_home->sql('SELECT next_id(3)'), '>', $stored[-1], 'the new home is past every id of the old, though its clock is behind');
$manual = Snowflake::Manual->new('docs/servers.md', @servers);
$manual->skip_until('postgres_fdw');
$manual->run_until;

my @generators = map {
    my $sql = "SELECT next_id($_)";
    join '+', map { $_->name } grep { ($_->attempt($sql))[0] } $coordinator, $old_home, $new_home
} 0 .. 7;
is("@generators", 'a a b b b b b b', 'exactly one server generates for each shard');

push @stored, split /\n/, $coordinator->sql(<<~"SQL");
    DELETE FROM photos_5;
    INSERT INTO photos SELECT draw_id(n % 8), 'load' FROM generate_series(1, 200) n RETURNING id;
    INSERT INTO photos VALUES (draw_id(2), 'one'), (draw_id(2), 'two'), ($held, 'held') RETURNING id;
    SQL
is_deeply([ split /\n/, $coordinator->sql('SELECT id FROM photos ORDER BY id') ],
    [ sort { $a <=> $b } @stored ], 'no row is lost or doubled');

$old_home->stop;
is($coordinator->sql("SELECT caption FROM photos WHERE id = $held"), 'held', 'a lookup needs only its own server');

done_testing;
