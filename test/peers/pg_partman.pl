# The real pg_partman, 4 or 5: examples/pg_partman.sql as the days pass, and the limits that it names.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Snowflake::Manual;
use Snowflake::Server;

my $server = Snowflake::Server->launch('pg_partman', bare => 1, clock => Snowflake::Manual::clock());
my $is_4 = $server->sql(q{SELECT default_version FROM pg_available_extensions WHERE name = 'pg_partman'}) =~ /^4[.]/;

$server->sql(Snowflake::Manual::set_up() . slurp_file('examples/pg_partman.sql'));

sub maintain_on {
    my ($day, $sql) = @_;

    $server->set_clock("$day 12:00:00");
    return $server->sql("$sql; SELECT partman.run_maintenance()");
}

sub days_covered {
    return $server->sql(<<~'SQL');
        SELECT get_ts(min(child_start_id))::date, get_ts(max(child_start_id))::date, count(*)
        FROM partman.show_partitions('public.events'), partman.show_partition_info('public.' || partition_tablename)
        SQL
}

my $insert = 'INSERT INTO events DEFAULT VALUES';
my $health = 'SELECT severity, subject, problem FROM snowflake.snowflake_health';

maintain_on('2026-12-01', $insert);
is(days_covered(), '2026-11-30|2026-12-04|5', 'the partitions begin with the present one');
maintain_on($_, $insert) for map({ sprintf '2026-12-%02d', 4 * $_ } 1 .. 7), '2027-01-01', '2027-01-04';
is(days_covered(), '2026-12-04|2027-01-07|35', 'with inserts, 30 days are kept and four are made ahead');
is($server->sql('SELECT count(*), get_ts(min(id))::date FROM events'), '8|2026-12-08', 'the older rows are gone');
is($server->sql(q{SELECT count(*) FROM pg_tables WHERE tablename ~ '^events_p\d'}), 35, 'and so are their tables');
is($server->sql('SELECT count(*) FROM events_default'), 0, 'no row lacked a partition');
is($server->sql($health), '', 'snowflake_health is content');
is(scalar(() = $server->sql(q{EXPLAIN SELECT * FROM events WHERE get_ts(id) >= '2026-12-20Z' AND get_ts(id) < '2026-12-20 21:00Z'})
      =~ / on events_(?:p\d+|default) /g), 1, 'hours of a day are read from one partition');

maintain_on('2027-01-08', '');
is(days_covered(), '2026-12-04|2027-01-07|35', 'without inserts, nothing is made or dropped');
is($server->sql($health), 'warning|public.events.id|no partition by time takes its ids from 2027-01-08 21:07 UTC',
    'snowflake_health warns on the last day');
$server->set_clock('2027-01-09 12:00:00');
is($server->sql("$insert RETURNING tableoid::regclass"), 'events_default', 'and on the next a row lands in the DEFAULT partition');

my $type = $is_4 ? 'native' : 'range';
$server->sql('CREATE TABLE typed (id snowflake.snowflake_id NOT NULL) PARTITION BY RANGE (id)');
$server->refuses("SELECT partman.create_parent('public.typed', 'id', p_type => '$type', p_interval => '1000')",
    qr/only supports partitioning of data types/, 'the domain is refused');

done_testing;
