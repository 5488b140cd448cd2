# The walk-throughs of docs/servers.md, on real servers, with load and bad clocks between the steps.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Manual;
use Snowflake::Server;

# Every generator's clock shows the same instant, but that of b, which is an hour behind.  The hub's
# runs, since its launcher starts a second worker only once some time has passed.
my %clocks = ((map { $_ => Snowflake::Manual::clock() } qw(coordinator a east west)), b => '2026-12-01 11:00:00');
my @servers = map {
    Snowflake::Server->launch($_,
        bare => 1,
        clock => $clocks{$_},
        conf => [ 'wal_level = logical', 'max_wal_senders = 4', 'wal_retrieve_retry_interval = 100ms' ])
} qw(coordinator a b east west hub);
my ($coordinator, $old_home, $new_home, $east, $west, $hub) = @servers;
my $manual = Snowflake::Manual->new('docs/servers.md', @servers);

$manual->run_until('Moving shards');

my $insert = q{INSERT INTO photos SELECT id, 'load' FROM new_id WHERE shard = %d RETURNING id;};
my $load = sub { split /\n/, $coordinator->sql(join '', map { sprintf $insert, $_ % 8 } 1 .. 400) };
my @stored = (split(/\n/, $coordinator->sql('SELECT id FROM photos')), $load->());

my @generators = map {
    my $sql = "SELECT next_id($_)";
    join '+', map { $_->name } grep { ($_->attempt($sql))[0] } $coordinator, $old_home, $new_home
} 0 .. 7;
is("@generators", 'a a a a b b b b', 'exactly one server generates for each shard');

# An id that an application has drawn, and will insert only after the move.
my $held = $coordinator->sql('SELECT id FROM new_id WHERE shard = 2');

$new_home->stop;
is($coordinator->sql("SELECT caption FROM photos WHERE id = $stored[1]"), 'load', 'a lookup needs only its own server');
$new_home->start;

$manual->run_until('Several masters');

$old_home->refuses('SELECT next_id(2)', qr/42501/, 'the old home no longer generates');
$new_home->crash;
cmp_ok($new_home->sql('SELECT next_id(2)'), '>', $held, 'the new home is past every id of the old, though its clock is behind');
push @stored, $load->(), $coordinator->sql("INSERT INTO photos VALUES ($held, 'held') RETURNING id");
is_deeply([ split /\n/, $coordinator->sql('SELECT id FROM photos ORDER BY id') ],
    [ sort { $a <=> $b } @stored ], 'no row is lost or doubled');
is($coordinator->sql('SELECT count(*) - count(DISTINCT id) FROM photos'), 0, 'and no id is repeated');
is($new_home->sql('SELECT count(*) FROM photos_2'), 102, 'the moved shard is on its new home');

$manual->run_until;

my @writers = map { $_->session } ($east, $west) x 3;
$_->submit("INSERT INTO events (note) SELECT generate_series(1, 20);\n" x 200) for @writers;
$_->rows for @writers;
my $summary = 'SELECT get_shard(id), count(*), sum(id) FROM events GROUP BY 1 ORDER BY 1';
my $written = join "\n", map { $_->sql($summary) } $east, $west;
like($written, qr/\A1\|1200\d\|.*\n2\|1200\d\|/, 'each master wrote to its own shard');
$hub->wait_until('count(*) >= 24002 FROM events');
is($hub->sql($summary), $written, 'the hub has every row of both');
is($hub->log_count(qr/duplicate key|conflict/), 0, 'and met no conflict');

done_testing;
